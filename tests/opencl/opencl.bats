#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/../apps/common.bash"

twins=$BUILD/tests/opencl/twins
driver=$BUILD/libadsm/opencl/icd/libadsm-opencl.so
pyopencl=(/usr/bin/python3 -W ignore "$BATS_TEST_DIRNAME/with_pyopencl.py")
export ADSM_SPLIT=always ADSM_STATS=stats.json
unset "${!OCL_ICD_@}"

counted() { jq -e "$1" stats.json >/dev/null || { cat stats.json && false; }; }

@test "clinfo sees one device with the memory of all, and no query fails" {
  run -0 "$adsm" run --devices virtual:3 --virtual-memory 1G -- clinfo --raw
  [[ $output =~ \#PLATFORMS\ +1 && $output =~ CL_PLATFORM_NAME\ +adsm && $output =~ \#DEVICES\ +1 ]]
  [[ $output =~ CL_DEVICE_GLOBAL_MEM_SIZE\ +3221225472 && $output != *error* ]]
}

@test "the loader's questions start no devices, and bad settings leave the device unavailable" {
  run -0 env ADSM_DEVICES=wrong OCL_ICD_VENDORS="$driver" /usr/bin/python3 -c \
    'import pyopencl; pyopencl.get_platforms()[0].get_devices()'
  [[ $output != *ADSM_DEVICES* ]]
  run -0 env ADSM_DEVICES=wrong OCL_ICD_VENDORS="$driver" clinfo --raw --prop CL_DEVICE_AVAILABLE
  output_has ADSM_DEVICES
  output_has CL_FALSE
}

@test "clpeak runs" {
  run -0 "$adsm" run --virtual-memory 16M -- clpeak --transfer-bandwidth
  output_has 'memcpy to mapped ptr'
  [[ $output != *skipped* ]]
}

@test "PyOpenCL's arrays, elementwise kernels, reductions and scans give NumPy's results" {
  "$adsm" run --devices virtual:3 -- "${pyopencl[@]}"
  counted '.launches.split >= 15'
}

@test "built-in functions agree with PoCL's, and ptxas takes their code" {
  PTXAS=${NVCC%/*}/ptxas "$SOURCE/apps/bench/with-pocl" "$BUILD" \
    /usr/bin/python3 "$BATS_TEST_DIRNAME/compare_builtins.py"
}

@test "a stencil and a matrix product move the bytes that their CUDA twins do, within 5%" {
  for problem in 'stencil 1024' 'product 384'; do
    read -ra arguments <<<"$problem"
    expected=$(OCL_ICD_VENDORS=pocl.icd "$twins" opencl "${arguments[@]}")
    for devices in 3 4; do
      for api in cuda opencl; do
        [[ $("$adsm" run --devices "virtual:$devices" -- "$twins" "$api" "${arguments[@]}") == "$expected" ]]
        counted '.launches.split == .launches.total and .launches.total > 0'
        mv stats.json "$api.json"
      done
      jq -se 'map(.bytes) | (.[1] | add) / (.[0] | add) > 0.95 and
        all(.[0] as $cuda | .[1] | to_entries[] | .value <= 1.05 * $cuda[.key]; .)' cuda.json opencl.json
    done
  done
}

@test "a process that uses CUDA and OpenCL has one runtime" {
  run -0 "$adsm" run -- "$twins" both product 64
  [[ ${lines[0]} == "${lines[1]}" ]]
  counted '.launches.total == 2'
}

@test "a buffer three times the size of a device stays on four of them" {
  "$adsm" run --devices virtual:4 --split auto --virtual-memory 32M -- "${pyopencl[@]}" large_buffer
  counted '.bytes == {host_to_device: 0, device_to_host: 100663296, device_to_device: 0, remote: 0}'
  counted '.launches == {total: 2, split: 2}'
}

@test "a map copies nothing until it is touched, and then little" {
  "$adsm" run -- "${pyopencl[@]}" mapped
  counted '.bytes.device_to_host + .bytes.host_to_device == 0'
  "$adsm" run -- "${pyopencl[@]}" mapped_and_touched
  counted '.bytes.device_to_host > 0 and .bytes.device_to_host <= 1048576 and .bytes.host_to_device == 0'
  "$adsm" run -- "${pyopencl[@]}" overwritten
  counted '.bytes.device_to_host == 4'
}

@test "a second run finds its program on disk, and a damaged entry is built again" {
  export XDG_CACHE_HOME=$PWD/cache
  expected=$("$adsm" run -- "$twins" opencl product 64)
  before=$(stat -c '%n %i %y' cache/adsm/*.data)
  [[ $("$adsm" run -- "$twins" opencl product 64) == "$expected" ]]
  [[ $(stat -c '%n %i %y' cache/adsm/*.data) == "$before" ]]
  truncate -s 100 cache/adsm/*.data
  [[ $("$adsm" run -- "$twins" opencl product 64) == "$expected" ]]
}

@test "explain and compare work on an OpenCL program" {
  run -0 "$adsm" explain -- "$twins" opencl stencil 256
  output_has stencil
  output_has 'split over 2 devices'
  run -0 "$adsm" explain -- "${pyopencl[@]}" gather_with_lines
  output_has 'ld.global.u32 at ./<source>:2'
  env -u ADSM_STATS "$adsm" compare --repeat 1 --warmup 0 --csv table.csv -- "$twins" opencl stencil 256
  [[ $(grep -cE ',(adaptive|rolling|lazy|batch),.*,ok,' table.csv) == 4 ]]
}

@test "an installed driver needs only its vendors folder, and adsm run finds it after a move" {
  "$SOURCE/tools/install" "$BUILD" 'a prefix'
  env -i PATH=/usr/bin:/bin OCL_ICD_VENDORS="$PWD/a prefix/etc/OpenCL/vendors" clinfo --list |
    grep -F 'adsm virtual GPU'
  mv 'a prefix' moved
  moved/bin/adsm run -- "${pyopencl[@]}" elementwise
}

@test "under a model, a launch's profiled time is what its bytes take" {
  # 32 MiB at 120 GB/s are 0.28 ms. The emulation takes many times that.
  nanoseconds=$("$adsm" run --model pcie2 --devices virtual:1 -- "${pyopencl[@]}" profiled)
  ((nanoseconds > 270000 && nanoseconds < 600000))
}
