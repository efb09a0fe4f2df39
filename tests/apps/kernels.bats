#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

kernels=$BUILD/apps/kernels/kernels

setup_file() {
  ADSM_DEVICES=virtual:1 ADSM_FOOTPRINTS=off "$kernels" all >"$BATS_FILE_TMPDIR/one_device"
}

# matches_one_device PEER_ACCESS: every kernel agrees with the CPU, and bit for bit with one device that has the
# analysis off. Small page blocks give small arrays many.
matches_one_device() {
  local devices
  for devices in 2 3 4 8; do
    echo "$devices devices"
    ADSM_DEVICES=virtual:$devices ADSM_VIRTUAL_PEER_ACCESS=$1 ADSM_SPLIT=always ADSM_BLOCK_SIZE=64K \
      ADSM_VIRTUAL_CHECK=$devices ADSM_STATS=stats.json "$kernels" all >digests || { cat digests && false; }
    diff "$BATS_FILE_TMPDIR/one_device" digests
    jq -e '.launches.split > 0 and all(.devices[]; .thread_blocks > 0)' stats.json
  done
}

@test "all fifteen kernels agree with the CPU on one device" {
  [[ $(grep -c ' 0 of [1-9][0-9]* values differ' "$BATS_FILE_TMPDIR/one_device") == 15 ]]
}

@test "split over devices with peer access, the kernels give the same bits" { matches_one_device on; }
@test "split over devices without peer access, the kernels give the same bits" { matches_one_device off; }

@test "the smallest sizes work on more devices than thread blocks" {
  ADSM_DEVICES=virtual:8 ADSM_SPLIT=always "$kernels" all 1 1
  ADSM_DEVICES=virtual:8 ADSM_SPLIT=always "$kernels" all 35 2
}

@test "an unknown kernel or a bad size is refused" {
  run -2 "$kernels" gemm
  output_has 'NAME is all, vector_add, saxpy'
  run -2 "$kernels" stencil3d 2000
  output_has '2000 is not a number from 1 to 1280'
}
