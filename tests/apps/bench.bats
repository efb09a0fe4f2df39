#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

@test "every way of writing each benchmark program gives the right result on adsm" {
  run -0 "$BUILD/apps/bench/transfers_adsm" 1 --benchmark_min_time=0
  output_has generate/pipelined
}

@test "times of virtual GPUs are labelled so, and have no baseline" {
  run -0 env BENCHMARK_MIN_TIME=0 "$SOURCE/apps/bench/run" "$BUILD/apps/bench" --size 1 --repeat 1 --json out.json
  output_has 'VIRTUAL GPUs'
  jq -e '.virtual and (.results | length == 7 and all(.way == "adsm" and .microseconds > 0))' out.json
}

@test "ratios come from the medians" {
  awk -F, -v device=Card -v virtual=0 -v size=8 -v json=out.json -f "$SOURCE/apps/bench/report.awk" <<'ROWS'
adsm,name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,error_occurred,error_message
adsm,"add/shared/real_time",5,9e+06,1,ns,,,,,
adsm,"add/shared/real_time_median",3,3e+06,1,ns,,,,,
adsm,"add/shared/real_time_stddev",3,1,1,ns,,,,,
nvidia,"add/pinned/real_time_median",3,4e+06,1,ns,,,,,
nvidia,"add/shared/real_time_median",3,6e+06,1,ns,,,,,
ROWS
  [[ $(jq -c '[.results[] | [.way, .microseconds, .adsm_over_this]]' out.json) == \
    '[["adsm",3000,null],["pinned",4000,0.75],["managed",6000,0.5]]' ]]
}
