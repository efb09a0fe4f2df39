#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

# The targets whose PTX is in a file that was built with --no-compress.
ptx_targets() { grep -aoE '^\.target sm_[0-9a-z]+' "$1" | cut -d ' ' -f 2 | sort -u | xargs; }

@test "a plain CUDA program runs on adsm with no variable set, whichever cudart its link asks for" {
  "$adsm" nvcc -c "$square" -o square.o
  archive=$("$SOURCE/tools/cuda-include-dir" "$NVCC")/../lib/libcudart_static.a
  for options in '' -lcudart -lcudart_static '-cudart shared' --cudart=static '-cudart none' -Xlinker=-lcudart "$archive"; do
    # shellcheck disable=SC2086
    run -0 "$adsm" nvcc square.o $options -o square
    [[ -z $output ]]
    runs_on_adsm ./square
    run -1 grep libcudart <(readelf -d square)
  done
}

@test "the linker never opens NVIDIA's runtime, which would take every call if one function were missing" {
  "$adsm" nvcc -c -Xcompiler=-fPIC "$square_function" -o function.o
  run -0 "$adsm" nvcc function.o -shared -o library.so -Xlinker=--trace
  output_has libadsm.so
  run -1 grep 'targets/.*libcudart' <<<"$output"
}

@test "PTX is kept for every target, also those in a response file" {
  echo '-gencode arch=compute_90,code=sm_90' >options
  targets=(-gencode 'arch=compute_80,code=sm_86' --options-file options --no-compress -dc "$square_function")
  "$NVCC" "${targets[@]}" -o plain.o
  [[ $(ptx_targets plain.o) == '' ]]
  "$adsm" nvcc "${targets[@]}" -o kept.o
  [[ $(ptx_targets kept.o) == 'sm_80 sm_90' ]]
}

@test "PTX is kept for -arch with -code, for native and for all-major, and the default target stays" {
  embedded() { "$adsm" nvcc --dryrun -c "$square" "$@" 2>&1 | grep -oE 'kind=ptx,sm=\w+' | cut -d = -f 3 | sort -n | xargs; }
  [[ $(embedded -arch=compute_80 -code=sm_86) == 80 ]]
  [[ $(embedded -gencode=arch=compute_90a,code=sm_90a) == 90a ]]
  [[ $(embedded -arch=all-major) == '75 80 90 100 '* ]]
  [[ $(embedded -arch=native) != '' ]]
  [[ $(NVCC_APPEND_FLAGS=-gencode=arch=compute_89,code=sm_89 embedded) == 89 ]]
  [[ $(embedded) == 75 ]]
}

@test "outputs that hold one kind of code are left as they are" {
  "$adsm" nvcc -cubin -gencode arch=compute_80,code=sm_80 "$square_function" -o function.cubin
  [[ $(head -c 4 function.cubin) == $'\x7fELF' ]]
}

@test "separate compilation works in one command, with nvcc's device link, and with one's own" {
  "$adsm" nvcc -DSEPARATE -rdc=true -gencode arch=compute_80,code=sm_80 "$square" "$square_function" -o together
  runs_on_adsm ./together

  "$adsm" nvcc -DSEPARATE -dc "$square" "$square_function"
  "$adsm" nvcc -lib square_function.o -o libfunction.a
  "$adsm" nvcc square.o -L. -lfunction -o implicit
  runs_on_adsm ./implicit

  "$adsm" nvcc -dlink square.o square_function.o -o linked.o
  "$adsm" nvcc --no-device-link square.o square_function.o linked.o -o explicit
  runs_on_adsm ./explicit
}

@test "adsm's headers are found" {
  echo '#include <adsm/adsm.h>' >uses.c
  run -0 "$adsm" nvcc -M uses.c
  output_has "$SOURCE/include/adsm/adsm.h"
}

@test "nvcc's messages and exit status come through" {
  run -1 "$adsm" nvcc --no-such-option
  output_has "Unknown option '--no-such-option'"
  run -0 "$adsm" nvcc --version
  output_has 'release 13.'
}

@test "NVIDIA's runtime named by path in a response file is refused" {
  echo /opt/cuda/libcudart_static.a >options
  run -2 "$adsm" nvcc "$square" -optf options
  output_has 'libcudart_static.a would be linked in place of libadsm'
}

@test "an old nvcc, and a script named nvcc that calls adsm, are passed over" {
  mkdir old script
  printf '#!/bin/sh\necho release 11.8\n' >old/nvcc
  printf '#!/bin/sh\nexec "%s" nvcc "$@"\n' "$adsm" >script/nvcc
  chmod +x old/nvcc script/nvcc
  run -0 timeout 30 env -u CUDA_HOME PATH="$PWD/script:$PWD/old:/usr/bin:/bin" nvcc --version
  output_has 'release 13.'
}
