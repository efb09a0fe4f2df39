#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/../apps/common.bash"

programs=(python git sort g++ pipeline)
real=$BATS_TEST_DIRNAME/real-programs

setup_file() {
  cd "$BATS_FILE_TMPDIR" || return
  # Past any wrapper script, each of whose processes would start devices of its own.
  PATH=$(python3 -c 'import os, sys; print(os.path.dirname(sys.executable))'):$PATH
  for name in "${programs[@]}"; do "$real" "$name" 1 >"$name.expected"; done
  "$adsm" nvcc -g "$BATS_TEST_DIRNAME/vector.cu" -o vector
}

@test "real programs give the same output under --malloc" {
  for name in "${programs[@]}"; do
    "$adsm" run --malloc -- "$real" "$name" 1 >output
    cmp output "$BATS_FILE_TMPDIR/$name.expected"
  done
}

@test "they do while a thread keeps launching a kernel over their heaps" {
  export CHASE_PTX=$BATS_TEST_DIRNAME/chase.ptx ADSM_STATS=$PWD/stats.%p.json
  for name in "${programs[@]}"; do
    "$adsm" run --malloc -- sh -c "LD_PRELOAD=\$LD_PRELOAD:$BUILD/tests/host/libchaser.so exec '$real' $name 1" >output
    cmp output "$BATS_FILE_TMPDIR/$name.expected"
  done
  jq -se 'map(.launches.total) | min >= 1 and max >= 3' stats.*.json
}

@test "a vector goes to a kernel and to cudaMemcpy under --malloc, and is refused without" {
  run -0 "$adsm" run --malloc -- "$BATS_FILE_TMPDIR/vector"
  [[ $output == '7 7 7' ]]
  run -0 bash -c "ulimit -v 8000000 && '$adsm' run --malloc -- '$BATS_FILE_TMPDIR/vector'"
  run -0 "$adsm" run --malloc --verify -- "$BATS_FILE_TMPDIR/vector"
  output_has '7 7 7'
  output_has '2 match one device'
  run -1 "$BATS_FILE_TMPDIR/vector"
  output_has 'no allocation of shared'
}

@test "--memory-report tells where each allocation was" {
  run -0 "$adsm" run --malloc --split never --memory-report -- "$BATS_FILE_TMPDIR/vector"
  output_has 'on device 1'
  [[ $output =~ 0x[0-9a-f]+\ +0\ /\ 4.0M\ +0\ /\ 4.0M\ +0\ /\ 4.0M\ +0\ /\ 0 ]]
}

@test "gdb's script passes over faults in shared memory, and stops at a real one" {
  run -0 "$adsm" run --malloc -- gdb -q -nx -batch -x "$SOURCE/packaging/adsm.gdb" -ex run -ex backtrace \
    --args "$BATS_FILE_TMPDIR/vector" crash
  [[ $output == *'7 7 7'*'Catchpoint'*' main '* ]] || { echo "$output" && false; }
}
