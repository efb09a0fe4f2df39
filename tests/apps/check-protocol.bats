#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

faulty=$BATS_FILE_TMPDIR/faulty.so

plug_in() { cc -shared -fPIC -I"$SOURCE/include" "$@"; }

setup_file() { plug_in "$SOURCE/tests/apps/programs/faulty_protocol.c" -o "$faulty"; }

actions_are() { [[ $(awk '$1 != "set" { print $1 }' saved | xargs) == "$1" ]] || { cat saved && false; }; }

@test "a wrong skip shrinks to one launch on one word, which fails again and passes under a sound protocol" {
  FAULT=skip run -1 "$adsm" check-protocol "$faulty" --save saved
  output_has 'wrong byte'
  output_has 'allocate array=A bytes=4 '
  output_has '--replay saved'
  actions_are 'allocate launch read'
  FAULT=skip run -1 "$adsm" check-protocol "$faulty" --replay saved
  run -0 "$adsm" check-protocol "$faulty" --replay saved
}

@test "a protocol that drops a single copy fails" {
  plug_in "$SOURCE/tests/apps/programs/dropping_protocol.c" -o dropping.so
  run -1 "$adsm" check-protocol dropping.so
  output_has 'wrong byte'
}

@test "a crash, a hang and an exit are failures, and shrink to one fault" {
  FAULT=crash run -1 "$adsm" check-protocol "$faulty" --save saved
  output_has 'crashes with signal 11'
  (($(grep -cv ^set saved) <= 2))
  FAULT=hang run -1 "$adsm" check-protocol "$faulty" --save saved --timeout 1
  output_has 'it hangs'
  (($(grep -cv ^set saved) <= 2))
  FAULT='exit' run -1 "$adsm" check-protocol "$faulty"
  output_has 'ends early'
}

@test "no range that a protocol names can change a result" {
  FAULT=wild run -0 "$adsm" check-protocol "$faulty" --programs 2
  output_has 'passes 2 random programs'
}

@test "what is not a plug-in of this version is an error that names the cause" {
  FAULT=version run -2 "$adsm" check-protocol "$faulty"
  output_has 'built for version 99'
  FAULT=null run -2 "$adsm" check-protocol "$faulty"
  output_has 'returns NULL'
  run -2 "$adsm" check-protocol ./none.so
  output_has 'none.so cannot be used: No such file'
  seq 100 >text.so
  run -2 "$adsm" check-protocol text.so
  output_has 'does not load as a shared library'
  plug_in -x c - -o other.so <<<'int other;'
  run -2 "$adsm" check-protocol other.so
  output_has 'does not export adsmGetProtocol'
}

@test "a mistake in a program is an error that names its line" {
  for mistake in 'read array=B' 'read array=A at=8' 'write bytes=x' 'launch kernel=none' jump 'read stream=1'; do
    printf 'allocate array=A bytes=8\n%s\n' "$mistake" >program
    run -2 "$adsm" check-protocol lazy --replay program
    output_has 'program:2: '
  done
}
