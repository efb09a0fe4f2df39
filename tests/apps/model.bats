#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

kernels=$BUILD/apps/kernels/kernels
step_time=$BUILD/apps/kernels/step_time

# profile BASE [LINE...]: with no time for the CPU's own work, so that runs repeat exactly.
profile() {
  printf '%s\n' 'version = 1' "base = $1" 'cpu_scale = 0' "${@:2}" >profile.ini
  export ADSM_MODEL=profile.ini
}

holds() { awk "BEGIN { exit !($1) }" || { echo "not so: $1" && false; }; }

@test "under a model, results are right, and times are labelled and repeat to the nanosecond" {
  profile nvlink8
  export ADSM_DEVICES=virtual:3 ADSM_SPLIT=always
  for name in stencil2d reduction bfs; do
    ADSM_STATS=one.json "$kernels" $name
    ADSM_STATS=other.json taskset -c "$(taskset -cp $$ | grep -oE '[0-9]+$')" "$kernels" $name
    diff one.json other.json
  done
  jq -e '.seconds.clock == "modelled" and .machine.model == "profile.ini" and .seconds.faults > 0' one.json
}

@test "tracing changes no modelled time" {
  profile pcie5
  ADSM_SPLIT=always ADSM_STATS=plain.json "$kernels" stencil2d
  ADSM_SPLIT=always ADSM_STATS=traced.json ADSM_TRACE=/dev/null "$kernels" stencil2d
  holds "($(jq .seconds.total traced.json) / $(jq .seconds.total plain.json) - 1)^2 < 1e-6"
}

@test "each fault costs what the profile says" {
  for cost in 0 1000; do
    profile pcie5 "fault_us = $cost"
    ADSM_PROTOCOL=lazy ADSM_STATS=$cost.json "$kernels" saxpy
  done
  holds "($(jq .seconds.total 1000.json) - $(jq .seconds.total 0.json) - $(jq '.faults | add' 0.json) / 1000)^2 < 1e-8"
}

@test "the program's own work is charged, times the profile's factor" {
  printf 'version = 1\nbase = pcie5\ncpu_scale = 1000\n' >slow.ini
  ADSM_MODEL=slow.ini ADSM_STATS=slow.json "$kernels" saxpy
  jq -e '.seconds | .total - .faults - .waits - .launches - .other_calls > 0.05' slow.json
  profile pcie5
  ADSM_STATS=free.json "$kernels" saxpy
  jq -e '.seconds | .total - .faults - .waits - .launches - .other_calls < 1e-4' free.json
}

@test "a program's event timers are modelled, and it is told so" {
  profile nvlink8
  # Three arrays of 16 MiB at 3000 GB/s take 16.8 µs, and a kernel starts in 2. The first call takes 10 or so.
  ADSM_DEVICES=virtual:1 run -0 --separate-stderr "$step_time" vector_add $((1 << 22)) 1
  holds "$output > 18.7e-6 && $output < 19.8e-6"
  # shellcheck disable=SC2154 # bats sets it
  [[ $stderr == *'are modelled'* ]]
}

@test "skipping a kernel's work gives the time that doing it gives" {
  profile nvlink8
  done=$(ADSM_SPLIT=always "$step_time" stencil2d 2048 1)
  holds "($(ADSM_SPLIT=always "$step_time" stencil2d 2048) / $done - 1)^2 < 1e-4"
}

@test "a stencil on 4 GiB scales as AMGE's kernels do" {
  "$SOURCE/apps/kernels/scaling" "$step_time" --only stencil2d --devices 1,2,4,8 >scaling.csv
  mapfile -t gain < <(tail -n +3 scaling.csv | cut -d , -f 5)
  holds "${gain[0]} >= 1.98 && ${gain[1]} >= 3.89 && ${gain[2]} >= 7.5 && ${gain[2]} < 8"
}

@test "the doctor measures a modelled machine and finds its profile" {
  given=('gpus = 4' 'multiprocessors = 20' 'giga_operations_per_s = 700' 'giga_double_operations_per_s = 90'
    'memory_gb_per_s = 400' 'kernel_latency_us = 6' 'copy_engines = 1' 'copy_latency_us = 7' 'copy_row_ns = 30'
    'upload_gb_per_s = 11' 'download_gb_per_s = 13' 'pageable_gb_per_s = 4' 'gpus_per_uplink = 3' 'uplink_gb_per_s = 15'
    'peer_gb_per_s = 40' 'gpus_per_board = 2' 'board_gb_per_s = 55' 'launch_call_us = 12' 'copy_call_us = 5'
    'event_call_us = 4' 'query_call_us = 3' 'other_call_us = 0.5' 'create_us = 90' 'map_us = 9' 'set_access_us = 50'
    'unmap_us = 70' 'pin_gb_per_s = 2' 'runtime_call_us = 2' 'fault_us = 75')
  profile pcie5 "${given[@]}"
  "$adsm" doctor --devices virtual:4 --measure-profile measured.ini
  for line in "${given[@]}"; do
    echo "$line"
    holds "($(awk -v key="${line% =*}" '$1 == key { print $3 }' measured.ini) / ${line#*=} - 1)^2 < 0.03^2"
  done
  ADSM_MODEL=measured.ini "$kernels" saxpy
}

@test "what cannot be modelled or measured is refused, with the cause" {
  run -1 "$adsm" doctor --measure-profile measured.ini
  output_has 'virtual and have no model'
  [[ ! -e measured.ini ]]
  run -1 "$adsm" run --model pcie7 -- "$kernels" saxpy
  output_has 'ADSM_MODEL=pcie7 cannot be used: it is none of pcie2, pcie5, nvlink8, nvlink16'
  run -1 "$adsm" run --model /dev/zero -- "$kernels" saxpy
  output_has '64 KiB'
  run -1 "$adsm" run --model nvlink8 --devices virtual:9 -- "$kernels" saxpy
  output_has 'gpus = 8'
  run -1 "$adsm" run --model pcie5 --devices cuda -- "$kernels" saxpy
  output_has 'asks for real ones'
}

@test "a chain of launches that must each move half its data is not left split" {
  "$SOURCE/apps/kernels/scaling" "$step_time" --only fft --devices 1,2 >scaling.csv
  holds "$(tail -n 1 scaling.csv | cut -d , -f 5) > 0.9"
}
