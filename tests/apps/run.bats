#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
  "$NVCC" -c "$square" -o "$BATS_FILE_TMPDIR/square.o"
}

@test "flags set their variables, over the environment's values" {
  run -0 env ADSM_PROTOCOL=batch ADSM_SPLIT=never "$adsm" run --devices virtual:3 --protocol=lazy --block-size 64K -- \
    printenv ADSM_DEVICES ADSM_PROTOCOL ADSM_BLOCK_SIZE ADSM_SPLIT
  [[ ${lines[*]} == 'virtual:3 lazy 64K never' ]]
}

@test "the program's arguments arrive as they are, with or without --" {
  for separator in -- ''; do
    run -0 "$adsm" run --split never $separator printf '[%s]' --devices 'a b' '' -- --help doctor run
    [[ $output == '[--devices][a b][][--][--help][doctor][run]' ]]
  done
}

@test "the exit status and a deadly signal are passed on" {
  run -42 "$adsm" run -- sh -c 'exit 42'
  run -143 "$adsm" run -- sh -c 'kill -TERM $$'
}

@test "a signal to adsm run reaches the program, because they are one process" {
  "$adsm" run -- sh -c 'echo $$' >pid &
  wait $!
  [[ $(<pid) == "$!" ]]
}

@test "mistakes are named, and the program does not start" {
  run -2 "$adsm" run --protocol eager -- touch started
  output_has 'ADSM_PROTOCOL=eager is not valid; it takes adaptive, rolling, lazy, batch'
  run -2 env ADSM_DEVICES=virtual:17 "$adsm" run -- touch started
  output_has '1 to 16'
  run -2 "$adsm" run --device virtual:2 -- touch started
  output_has '--device is not an option'
  [[ ! -e started ]]
  run -2 "$adsm" run
  output_has 'no program'
  run -2 "$adsm" walk
  run -127 "$adsm" run -- ./missing
  output_has 'cannot run ./missing'
  run -126 "$adsm" run -- "$square"
}

@test "a program built with -cudart shared is taken over, also behind a script or with an RPATH" {
  "$NVCC" -cudart shared "$BATS_FILE_TMPDIR/square.o" -o shared
  runs_on_adsm "$adsm" run -- ./shared
  runs_on_adsm "$adsm" run -- sh -c ./shared

  nvidia=$("$SOURCE/tools/cuda-include-dir" "$NVCC")/../lib
  "$NVCC" -cudart shared "$BATS_FILE_TMPDIR/square.o" -Xlinker="--disable-new-dtags,-rpath=$nvidia" -o pinned
  runs_on_adsm "$adsm" run -- ./pinned
}

@test "a program built with adsm nvcc runs" {
  "$adsm" nvcc "$BATS_FILE_TMPDIR/square.o" -o native
  runs_on_adsm "$adsm" run -- ./native
}

@test "a static cudart is explained, also in a stripped program found on PATH" {
  mkdir bin
  "$NVCC" "$BATS_FILE_TMPDIR/square.o" -o bin/static
  strip bin/static
  run -2 env PATH="$PWD/bin:$PATH" "$adsm" run -- static
  output_has 'linked statically'
  output_has 'nvcc -cudart shared'
}

@test "a program for another major version of cudart is explained" {
  gcc -shared -x c /dev/null -Wl,-soname,libcudart.so.12 -o libold.so
  gcc -x c - -x none -Wl,--no-as-needed libold.so -o old <<<'int main(void) { return 0; }'
  run -2 "$adsm" run -- ./old
  output_has 'needs libcudart.so.12'
}

@test "a file with broken section headers is left to the loader" {
  head -c -100 "$(type -P true)" >cut-off
  chmod +x cut-off
  "$adsm" run -- ./cut-off
}
