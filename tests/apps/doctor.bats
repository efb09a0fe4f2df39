#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

@test "it shows the topology, the settings and the devices, and splits a launch" {
  run -0 env HWLOC_SYNTHETIC='package:2 numa:1 core:3 pu:2' "$adsm" doctor --devices virtual:3 --virtual-memory 1G
  output_has 'packages: 2, cores: 6, hardware threads: 12'
  output_has 'processors 6-11'
  output_has 'Huge pages'
  output_has 'adaptive (default)'
  output_has '1.0 GiB'
  output_has 'peer access: 0 2'
  output_has 'split over 3 devices'
  output_has 'adsm works here'
}

@test "it passes without peer access, and with one device" {
  run -0 "$adsm" doctor --virtual-peer-access off
  output_has 'peer access: none'
  run -0 "$adsm" doctor --devices virtual:1
  output_has 'ran on one device'
}

@test "it fails, with the cause, when the self-test cannot run" {
  run -1 "$adsm" doctor --protocol ./missing.so
  output_has FAILED
  output_has missing.so
  output_has 'adsm does not work here'
}
