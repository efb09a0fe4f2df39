#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

suite=$BUILD/apps/bench/suite_adsm

# field NAME: its value in the suite's row on standard input.
field() { tr ' ' '\n' | sed -n "s/^$1=//p"; }

@test "every way of writing each workload gives the same, right results" {
  while read -r name bound; do
    digest=$("$suite" "$name" shared 1 1 2 | field digest)
    [[ -n $digest ]]
    for way in pageable pinned pipelined; do
      echo "$name, $way"
      [[ $way != pipelined || $bound == transfers ]] || continue
      [[ $("$suite" "$name" $way 1 1 2 | field digest) == "$digest" ]]
    done
  done < <("$suite" --list)
}

@test "the least traffic is what careful copies by hand move, but for parts of pages" {
  for name in coulomb mri_q sad correlation kmeans stencil filter add scale; do
    row=$(ADSM_DEVICES=virtual:1 "$suite" $name pinned 1 1 2)
    echo "$name: $row"
    spare=$(($(field least <<<"$row") - $(field up <<<"$row") - $(field down <<<"$row")))
    ((spare >= 0 && spare < 2 * 4096))
  done
}

@test "the workloads give the same results under every protocol when split, and virtual times are labelled so" {
  run -0 env ADSM_DEVICES=virtual:3 ADSM_SPLIT=always \
    "$SOURCE/apps/bench/run" "$BUILD/apps/bench" --size 1 --rounds 2 --json out.json
  output_has 'VIRTUAL GPUs'
  jq -e '.virtual and .correct and .times == [] and (.traffic | length == 13 and all(.moved | length == 4))' out.json
}

# mock_gpu ROW...: programs in . that stand for the suite on a GPU. A row is "RUNTIME WAY PROTOCOL: what it prints".
mock_gpu() {
  printf '%s\n' "$@" >rows
  cat >suite_adsm <<'MOCK'
#!/bin/bash
case $1 in
  --list) echo add transfers ;;
  --device-name) echo Card ;;
  *) grep "^${0##*_} $2 $ADSM_PROTOCOL:" rows | cut -d : -f 2 | grep . ;;
esac
MOCK
  chmod +x suite_adsm
  cp suite_adsm suite_nvidia
}

@test "on a GPU, ratios to the baselines come worst first, and misses are marked" {
  mock_gpu 'adsm shared adaptive: digest=x1 least=100000000 up=70000000 down=50000000 round_seconds=3' \
    'adsm pageable adaptive: digest=x1 least=100000000 round_seconds=9' \
    'nvidia pageable adaptive: digest=x2 least=100000000 round_seconds=10' \
    'nvidia pinned adaptive: digest=x2 least=100000000 round_seconds=4' \
    'nvidia pipelined adaptive: digest=x2 least=100000000 round_seconds=2'
  run -0 "$SOURCE/apps/bench/run" . --protocols adaptive --json out.json
  [[ $(jq -c '[.times[] | select(.span == "round") | [.program, .baseline, .ratio, .met]]' out.json) == \
    '[["no copies","pipelined",1.5,false],["pageable","pageable",0.9,true],["no copies","pageable",0.3,true],'\
'["no copies","pinned",0.75,true]]' ]]
  jq -e '.traffic[0] | .moved.adaptive == 120000000 and (.met | not)' out.json
}

@test "a failed run, or one with other results, fails the benchmarks" {
  mock_gpu 'adsm shared adaptive: digest=x1 least=1 round_seconds=1' 'adsm shared lazy: digest=x2 least=1 round_seconds=1'
  run -1 "$SOURCE/apps/bench/run" . --protocols adaptive,lazy --json out.json
  output_has 'FAILED: add, lazy: the results differ'
  output_has 'FAILED: add, nvidia pinned'
  jq -e '.correct == false' out.json
}

@test "a bad size or protocol is named, and nothing runs" {
  run -2 "$SOURCE/apps/bench/run" "$BUILD/apps/bench" --size 0
  [[ ${lines[0]} == '0 is not a number from 1 to 4096' && $output != *FAILED* ]]
  run -1 "$SOURCE/apps/bench/run" "$BUILD/apps/bench" --protocols adaptive,eager
  [[ $output == *'ADSM_PROTOCOL=eager is not valid'* && $output != *FAILED* ]]
}

@test "the experiments draw each study of the chosen workloads, from data that is kept" {
  run -0 "$SOURCE/apps/experiments/run" "$BUILD" --output plots --only '^(correlation|saxpy)$' --size 1 --repeat 1
  output_has 'modelled on pcie2: adaptive over the best other protocol'
  for plot in time_pcie2 time_pcie5 block_size rolling_size scaling; do grep -q 'modelled' plots/$plot.svg; done
  grep -q '>correlation<' plots/bytes.svg
  # 384 KiB of galaxies up once; in each of 4 rounds, 48 bytes of points both ways (but the first) and 8 KiB down.
  grep -q "^protocols,pcie2,correlation,lazy,.*,$((384 * 1024 + 7 * 48 + 4 * 8192)),9$" plots/protocols.csv
  run -2 "$SOURCE/apps/experiments/run" "$BUILD" --output plots --only nothing
}
