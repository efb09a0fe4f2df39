#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq expands these
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

source_file=$SOURCE/tests/apps/programs/rounds.cu
rounds=$BATS_FILE_TMPDIR/rounds
mebibyte=1048576

setup_file() { "$adsm" nvcc -std=c++20 -O2 "$source_file" -o "$rounds"; }

site() { echo "rounds.cu:$(grep -n "// $1" "$source_file" | cut -d: -f1)"; }

# holds FILE FILTER
holds() { jq -e "$2" "$1" >/dev/null || { echo "false: $2" && false; }; }

@test "phases add up by name, and what lies outside them is not measured" {
  "$adsm" run --devices virtual:1 --protocol lazy --stats stats.json -- "$rounds" bounce
  holds stats.json '[.phases[] | [.name, .launches.total, .copies.device_to_host]] == [["round", 3, 3], ["last \"one\"\n\ufffd", 1, 1]]'
  holds stats.json ".measured | .launches.total == 4 and .bytes.host_to_device == 5 * $mebibyte and .copies.host_to_device == 5"
  holds stats.json '.launches.total == 5 and .faults.write == .measured.faults.write + 2'
  holds stats.json '.measured.seconds | .clock == "wall" and .faults > 0 and .faults + .waits + .launches + .other_calls <= .total'
  holds stats.json '.machine == {name: "adsm virtual GPU", virtual: true, model: null, protocol: "lazy"} and has("allocations") == false'
}

@test "a bad phase is refused with its cause" {
  run -0 "$adsm" run --stats stats.json -- "$rounds" refusals
  output_has 'name'
  output_has 'has 257 bytes, and the limit is 256'
  output_has 'at most 1024 names'
  holds stats.json '.phases | length == 1024'
}

@test "a program gets no more counters than its header had" {
  "$rounds" short
}

@test "the trace has a track for each thread, device and link, and no slices cross" {
  "$adsm" run --split always --trace trace.json -- "$rounds" bounce
  holds trace.json '[.traceEvents[] | select(.name == "thread_name") | .args.name | sub(" \\(.*"; "") | sub("thread [0-9]+"; "thread")]
    | unique | contains(["GPU 0", "GPU 1", "host to GPU 0", "GPU 1 to host", "main thread", "phases", "thread"])'
  holds trace.json '[.traceEvents[] | select(.cat == "kernel" and .name == "add") | .args.thread_blocks] | add == 4 * 1024 + 1'
  holds trace.json '[.traceEvents[] | select(.cat and .dur)] | length > 10 and (group_by(.tid) | all(
    . as $all | range(1; length) | $all[.].ts + 0.002 >= $all[. - 1].ts + $all[. - 1].dur))'
}

@test "each copy in the trace has a cause, an allocation and its line, and they add up to the counters" {
  run -0 "$adsm" run --split always --trace trace.json -- "$rounds" bounce
  holds trace.json '([.traceEvents[] | select(.cat == "copy") | .args.bytes] | add) == (.adsm.bytes | add)'
  holds trace.json "[.traceEvents[] | select(.cat == \"copy\") | .args | [.allocation, .site]] | unique
    == [[1, \"$(site 'the sums')\"], [2, \"$(site 'the terms')\"]]"
  holds trace.json '[.adsm.causes[].name] | contains(["a kernel needs it", "the CPU touched it"])'
  holds trace.json '.adsm.kernels | length == 1 and .[0].name == "add" and .[0].launches == 5'
  output_has "number 1, of 1.0M, from $(site 'the sums'): 3 round trips, 3.0M sent back"
  [[ $output != *'number 2'* ]]
}

@test "the map tells who held which part" {
  "$adsm" run --split always --protocol lazy --trace /dev/null --stats stats.json -- "$rounds" bounce
  holds stats.json '[.allocations[0].map[] | [.holders[0], .holders[63]]] | .[:5] == [[0, 0], [1, 1], [2, 4], [3, 5], [1, 1]]'
}

@test "an object of the preloaded heap has its line too" {
  run -0 "$adsm" run --malloc --trace trace.json -- "$rounds" heap
  output_has "from $(site 'the vector'): 3 round trips"
}

@test "a long run keeps a bounded trace, and whole totals" {
  run -0 "$adsm" run --devices virtual:1 --trace trace.json --stats stats.json -- "$rounds" copies
  output_has 'events from the middle of the run'
  holds stats.json '.dropped_events > 0 and .causes[0].copies == 270000'
  (($(grep -c '"ts"' trace.json) == 1 << 18))
}

@test "kernels that come too fast to be shown are counted" {
  "$adsm" run --devices virtual:1 --trace trace.json -- "$rounds" long
  holds trace.json '.adsm.kernels[0].launches == 150000'
  holds trace.json '[.traceEvents[] | select(.cat == "kernel")] | length > 1024 and (map(1 + .args.left_out_before) | add <= 150000)'
}

@test "a trace that cannot be written is named, and the program's status stays" {
  run -0 "$adsm" run --trace missing/trace.json -- "$rounds" bounce
  output_has "cannot write ADSM_TRACE to $PWD/missing/trace.json: No such file"
}

# repeats_itself OPTION... -- PROGRAM...
repeats_itself() {
  for _ in 1 2 3 4; do
    "$adsm" run --virtual-check 7 --split always --stats stats.json "$@" >/dev/null
    jq -c 'del(.. | .seconds?)' stats.json
  done | uniq >runs
  [[ $(wc -l <runs) == 1 ]]
}

@test "under a seed, a single-threaded program's counters are the same in every run" {
  for protocol in adaptive rolling batch; do
    repeats_itself --protocol $protocol --block-size 64K -- "$BUILD/apps/bench/suite_adsm" sparse shared 1 1 2
    repeats_itself --protocol $protocol -- "$rounds" churn
  done
  repeats_itself --protocol batch -- "$BUILD/apps/bench/suite_adsm" scale shared 8 1 2
  repeats_itself --virtual-memory 8M -- "$rounds" churn
}
