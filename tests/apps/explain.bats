#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

source_file=$SOURCE/tests/apps/programs/suspects.cu
suspects=$BATS_FILE_TMPDIR/suspects
kernels=$BUILD/apps/kernels/kernels
export ADSM_SPLIT=always

setup_file() { "$adsm" nvcc -lineinfo "$source_file" -o "$suspects"; }

line_with() { grep -n "$1" "$source_file" | cut -d: -f1; }

@test "explain gives the footprints by argument and variable, and the split" {
  run -0 "$adsm" explain --devices virtual:4 -- "$suspects" evenRows
  output_has 'evenRows<<<8, 32>>>'
  output_has 'variable weights, 16 bytes: reads all, writes nothing'
  output_has "argument 1's array at its byte 8, 2097152 bytes: reads nothing, writes 1024 bytes of [0, $((14 * 65536 + 128))) in 8 runs"
  output_has 'split over 4 devices in 4 x 1 x 1 tiles, with disjoint writes'
  output_has 'device 3 holds 272 bytes and writes 256'
}

@test "explain names source lines, or says how to get them" {
  run -0 "$adsm" explain "$suspects" takeTickets
  output_has 'not split: its thread blocks may talk to each other'
  output_has "    atom.global.add.u32 at $source_file:$(line_with 'the ticket')"
  output_has "has an index that is not known: st.global.u32 at $source_file:$(line_with 'the ticket')"
  run -0 "$adsm" explain "$kernels" spmv
  output_has 'of the PTX (build with -lineinfo for source lines, or OpenCL with -g)'
}

@test "explain tells of a repeated launch once, and its totals agree with the counters" {
  run -0 "$adsm" explain --explain report --stats stats.json "$kernels" stencil2d 301 5
  [[ $output != *relaxPlane* && $(grep -c 'relaxPlane<<<(10, 38), (32, 8)>>>' report) == 1 ]]
  read -r launches split _ between _ < <(tail -n 1 report)
  [[ $launches == 5 && $split == 5 && $between == $(jq .bytes.device_to_device stats.json) ]]
}

@test "explain passes the exit status on, and survives a report that cannot be written" {
  run -2 "$adsm" explain "$kernels" gemm
  run -2 "$adsm" explain
  output_has 'usage: adsm explain'
  run -0 "$adsm" explain --explain missing/report "$suspects" evenRows
  output_has 'cannot write ADSM_EXPLAIN'
  output_has 'evenRows<<<8, 32>>>'
}

@test "verify finds no difference in right kernels, and leaves their results and splits alone" {
  export ADSM_DEVICES=virtual:3 ADSM_VIRTUAL_CHECK=1
  "$adsm" run --stats plain.json "$kernels" all >plain
  "$adsm" run --verify --stats verified.json "$kernels" all >verified 2>report
  diff plain verified
  diff <(jq -c '[.launches, .devices[].thread_blocks]' plain.json) <(jq -c '[.launches, .devices[].thread_blocks]' verified.json)
  launches=$(jq .launches.total plain.json)
  grep "of $launches launches, $launches match one device" report
}

@test "verify names the first byte that differs, and its store, and fails the run" {
  run -1 "$adsm" run --verify --stats stats.json -- "$suspects" race
  output_has 'after launch 1, race<<<8, 32>>>, byte '
  output_has "of argument 1's array is 0x0"
  output_has "st.global.u32 at $source_file:$(line_with 'the race')"
  output_has '0 match one device, 1 differ'
  [[ $(jq .launches.total stats.json) == 1 ]]
}

@test "verify reports a sum of floats that another grouping changes, and lets the run pass" {
  run -0 "$adsm" run --verify "$suspects" addOnes
  output_has 'The order of its atomics allows that'
  output_has '0 differ, 1 differ as their atomics allow'
}

@test "verify lets no launch take effect twice, and says which it could not check" {
  run -0 "$adsm" run --verify "$suspects" increment
  [[ $(grep -c hello <<<"$output") == 1 ]]
  grep -x '2 1' <<<"$output"
  output_has 'greet<<<8, 32>>> is not checked: it prints'
  output_has 'of 4 launches, 2 match one device'
}

@test "verify lets a program run whose memory fits only in all devices together" {
  run -0 "$adsm" run --verify --devices virtual:4 --virtual-memory 16M "$kernels" stencil2d 1600 1
  output_has 'does not fit in one device'
}
