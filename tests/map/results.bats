#!/usr/bin/env bats
# shellcheck source=tests/map/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
  cd "$BATS_FILE_TMPDIR" || return
  for name in semantics checks dense; do build_both $name "$programs/$name.c" -pthread; done
}

setup() { cd "$BATS_FILE_TMPDIR" || return; }

# launches CASE COUNT
launches() {
  echo "case $1"
  agrees checks "$1"
  (($(counter launches.total) == $2))
}

@test "the corners of C give the same bits mapped and unmapped" {
  agrees semantics
  (($(counter launches.split) > 10))
}

@test "the report gives each nest's mapping, or the reason, at its line" {
  local line wanted count=0
  while IFS=: read -r line wanted; do
    wanted=${wanted##*/\* } && wanted=${wanted% \*/}
    echo "line $line: $wanted"
    grep -F "semantics.c:$line: " semantics.report | grep -qF "$wanted"
    [[ $wanted == not* ]] || grep -qF "semantics.c:$line: mapped: " semantics.report
    count=$((count + 1))
  done < <(grep -nE '^ *(if .*)?(for|FOR) ?\(.*/\* .* \*/$' "$programs/semantics.c")
  ((count > 25))
}

@test "the original loop runs where pointers overlap each other, or the loop's bound" {
  launches apart 1
  launches overlapping 0
  launches bound-apart 1
  launches bound-overwritten 0
  launches empty 0
}

@test "the original loop runs where flat rows overlap, or an index wraps around" {
  launches rows-apart 1
  launches rows-backwards 1
  launches rows-overlapping 0
  launches in-range 1
  launches wrapping 0
}

@test "memory that only a condition keeps the loop from reading is not read" {
  launches null 1
  launches guard-page 0
}

@test "a small problem stays on the CPU, unless launches are always split" {
  ADSM_SPLIT=auto launches apart 0
  ADSM_SPLIT=auto launches large 1
}

@test "threads may map their own columns of one static array at once, and a forked child runs the loops itself" {
  launches threads 80
  launches fork 1
}

@test "more rows than a grid can hold take several launches" {
  launches tall 2
}

@test "Jacobi sweeps move their arrays in once and out once, and only halos between devices" {
  local steps=10 n form array halos
  for form in 'sweeps 512' 'swaps 512' 'swaps 128'; do
    n=${form#* } && array=$((8 * n * n)) halos=$((2 * steps * 3 * 2 * 8 * n))
    agrees dense "${form% *}" "$n" $steps
    jq -c . stats.json
    (($(counter launches.split) == 2 * steps))
    (($(counter bytes.host_to_device) <= 2 * array * 105 / 100))
    (($(counter bytes.device_to_host) <= 2 * array))
    (($(counter bytes.device_to_device) > 0 && $(counter bytes.device_to_device) <= halos))
  done
}

@test "a product has tiles in shared memory and its results in registers, and is right at every edge" {
  grep -q 'lowerProduct.*tiles of a, b in shared memory' dense.report
  "$NVCC" -cubin -Xptxas=-v kept/dense.cu 2>&1 | grep -A 3 "entry function 'lowerProduct_line[0-9]*'" >ptxas.out
  grep -q ' 0 bytes stack frame, 0 bytes spill stores' ptxas.out
  grep -q ' 16640 bytes smem' ptxas.out
  agrees dense product 401 37
  agrees dense product 50 16
  (($(counter launches.split) == 1))
}

@test "a floating-point sum is reordered, and a multiply-add fused, only where a flag allows it" {
  agrees dense dot 100 1
  (($(counter launches.total) == 0))
  run ! grep -q 'fma\.rn' dense
  build_both fast "$programs/dense.c" -ffast-math
  grep -q 'fma\.rn' fast
  agrees fast dot 100 1 # its terms are small integers
  (($(counter launches.split) == 1))
}

@test "the benchmark's mapped loops agree with its hand-written kernels" {
  "$SOURCE/apps/bench/run-mapped" "$BUILD/apps/bench" bench.json
  jq -e '.correct and .virtual and [.programs[].name] == ["gemm", "jacobi", "atax"]' bench.json
}
