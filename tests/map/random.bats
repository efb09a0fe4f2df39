#!/usr/bin/env bats
# shellcheck source=tests/map/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

@test "random loop nests give the same results mapped and unmapped, on 1 and 4 devices" {
  local count=${MAP_NESTS:-24}
  "$BUILD/tests/map/generate_nests" "${MAP_FIRST_SEED:-1}" "$count" >nests.c
  build_both nests nests.c
  ADSM_DEVICES=virtual:1 agrees nests
  agrees nests
  # It would prove little if few were mapped.
  (($(grep -o 'mapped: nest[0-9]*' nests.report | sort -u | wc -l) * 2 > count))
  (($(counter launches.split) > count))
}
