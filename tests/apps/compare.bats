#!/usr/bin/env bats
# shellcheck disable=SC2016 # the scripts under comparison expand their own variables
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

vector_add=$BUILD/apps/examples/vector_add

# compare SCRIPT [OPTION...]
compare() { "$adsm" compare --json out.json --repeat 1 "${@:2}" -- bash -c "$1"; }

# column_is FILTER 'A B ...': each result's value.
column_is() {
  local found
  found=$(jq -r "[.results[] | $1 | tostring] | join(\" \")" out.json)
  [[ $found == "$2" ]] || { echo "$1 is: $found" && false; }
}

is_gone() { [[ -s $1 && ! -e /proc/$(<"$1") ]]; }

@test "all four protocols run by default, and the table, the JSON and the CSV agree" {
  run -0 "$adsm" compare --json out.json --csv out.csv -- "$vector_add" 100000
  output_has 'wall time on virtual GPUs; median of 3 runs'
  [[ $output != *$'\r'* ]]
  column_is .protocol 'adaptive rolling lazy batch'
  column_is '.time.samples | length' '3 3 3 3'
  jq -e '(.results | map(.time.median) | min) as $best | .results | all(
    .status == "ok" and .time.median == (.time.samples | sort[1]) and (.ratio - .time.median / $best | fabs) < 1e-9
    and .stalled > 0 and .stalled < .time.median and .copies.host_to_device > 0)' out.json
  # lazy sends the two inputs and fetches the sum.
  [[ $output =~ lazy[^$'\n']*781.2\ KiB\ +390.6\ KiB ]]
  python3 - <<'PYTHON'
import csv, json
for line, row in zip(csv.DictReader(open('out.csv')), json.load(open('out.json'))['results'], strict=True):
    assert int(line['bytes_device_to_host']) == row['bytes']['device_to_host'] >= 400000
    assert abs(float(line['seconds']) - row['time']['median']) < 1e-6
PYTHON
}

@test "the lists multiply, rolling sizes only for rolling, and equal values count once" {
  compare 'echo $ADSM_PROTOCOL $ADSM_BLOCK_SIZE $ADSM_ROLLING_SIZE $ADSM_SPLIT >>runs' --warmup 0 --split never \
    --protocols 'Lazy, rolling' --block-sizes 4K,1M --block-sizes 4096 --rolling-sizes 2,auto
  diff runs - <<'TEXT'
lazy 4096 auto never
lazy 1048576 auto never
rolling 4096 2 never
rolling 4096 auto never
rolling 1048576 2 never
rolling 1048576 auto never
TEXT
}

@test "a device list takes counts, and a number goes on with the value before it" {
  compare true --protocols lazy --devices 1,16,cuda:0,cuda:0,1,virtual:3,4
  column_is .devices 'virtual:1 virtual:16 cuda:0 cuda:0,1 virtual:3 virtual:4'
  ADSM_DEVICES=cuda:3,5 compare true --protocols lazy --devices 1,2
  column_is .devices 'cuda:3 cuda:3,5'
  ADSM_DEVICES=cuda:3,5 run -2 compare true --devices 3
  output_has 'asks for 3 GPUs, and there are 2'
}

@test "mistakes are refused before anything runs, and old reports stay" {
  echo old >out.json
  for mistake in --protocols=lazy,eager --protocols=lazy,,batch --protocols=./none.so --block-sizes=4K,5K --devices=0 \
    --rolling-sizes=0 --devices=virtual:2,17 --repeat=0 --timeout=-1 --timeout=nan --csv=none/out.csv --html=. \
    --csv=./out.json '--ignore=(' --split=maybe --model=pcie3 --colour; do
    run -2 compare 'touch ran' "$mistake"
    [[ ! -e ran && $(<out.json) == old ]]
  done
  run -2 "$adsm" compare --csv new.csv --devices x -- true
  [[ ! -e new.csv ]]
  run -127 "$adsm" compare -- ./none
}

@test "runs that fail, crash or time out are marked, leave no process, and the rest go on" {
  run -1 compare 'case $ADSM_PROTOCOL in
    adaptive) echo no luck >&2; exit 3 ;;
    rolling) kill -KILL $$ ;;
    lazy) trap "" TERM; setsid sleep 100 & echo $! >escaped; sleep 100 ;;
    batch) sleep 100 & echo $! >left ;;
    esac' --timeout 1
  column_is .status 'failed failed timed out ok'
  column_is .ratio 'null null null 1'
  output_has 'exit status 3: no luck'
  output_has 'signal 9'
  is_gone escaped
  is_gone left
}

@test "the output of the majority is the reference, and a difference in any repeat counts" {
  run -1 compare 'echo sum; [[ $ADSM_PROTOCOL == adaptive ]] && echo 41 || echo 42'
  column_is .status 'different output ok ok ok'
  output_has 'line 2 is "41", not "42"'
  run -1 compare 'echo >>$ADSM_PROTOCOL; [[ $ADSM_PROTOCOL$(wc -l <$ADSM_PROTOCOL) == lazy3 ]] && echo 41 || echo 42' --repeat 3
  column_is .status 'ok ok different output ok'
}

@test "a program's own timings are excused, and the result beside them is not" {
  run -0 compare 'printf "sum 42 in %9.3f ms\n" $$'
  column_is .status 'output varies output varies output varies output varies'
  run -1 compare 'echo "sum ${#ADSM_PROTOCOL} in $$ ms"' --protocols adaptive,lazy
  column_is .status 'output varies different output'
  run -0 compare 'echo 42; echo under $ADSM_PROTOCOL' --ignore '^under'
}

@test "a long output takes little memory, and one line in its middle still counts" {
  ulimit -v 200000
  run -1 compare 'head -c 120M /dev/zero; seq 5000; echo ${ADSM_PROTOCOL/batch/lazy}; head -c 120M /dev/zero' \
    --protocols lazy,rolling,batch --warmup 0
  column_is .status 'ok different output ok'
}

@test "every run gets the input, from a file or a pipe, even one that never ends" {
  seq 100000 >input
  compare 'cmp - input' <input
  seq 100000 | compare 'cmp - input'
  yes | compare '[[ $(head -n 1) == y ]]'
  mkfifo silent
  compare true <>silent
}

@test "the counters of a script's processes add up, and a program without adsm is timed whole" {
  compare "cd /; $vector_add 1000; OMPI_COMM_WORLD_RANK=1 $vector_add 1000; $vector_add 1000" --protocols lazy
  column_is '.processes, .launches.total, .bytes.host_to_device' '3 3 24000'
  run -0 compare 'sleep 0.1' --protocols lazy
  output_has 'did not use adsm'
  column_is '.bytes, .time.median >= 0.1' 'null true'
}

@test "the warm-up run is not measured" {
  compare "echo >>runs; $vector_add \$((1000 * \$(wc -l <runs))) >/dev/null" --protocols lazy
  column_is '.runs, .bytes.device_to_host' '1 8000'
}

@test "modelled times say so, and the kinds of time stay apart" {
  run -0 "$adsm" compare --model pcie2 --repeat 1 --json out.json --protocols lazy -- "$vector_add" 1000
  output_has 'modelled time (pcie2)'
  column_is .clock modelled
  compare "[[ \$ADSM_PROTOCOL == lazy ]] || $vector_add 1000 >/dev/null" --protocols lazy,batch
  column_is .ratio '1 1'
}

@test "an interrupt keeps what is finished, and ends the run" {
  run -130 compare '[[ $ADSM_PROTOCOL != lazy ]] || { echo $$ >victim; kill -INT $PPID; sleep 100; }' --csv out.csv
  output_has 'Interrupted: 2 of 4'
  column_is .protocol 'adaptive rolling'
  [[ $(wc -l <out.csv) == 3 ]]
  is_gone victim
}

@test "a terminal gets a progress bar" {
  run -0 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' "$adsm" compare --repeat 1 -- true </dev/null
  output_has '[##########          ] 4/8'
}

@test "names stay text in CSV, JSON and the table" {
  name=$'=1+2,"x"\n\e[2J\xff'
  cp "$(type -P true)" "$name"
  PATH=$PWD:$PATH run -0 "$adsm" compare --protocols lazy --csv out.csv --json out.json -- "$name"
  [[ $output != *$'\e'* ]]
  python3 - <<'PYTHON'
import csv, json
name = '=1+2,"x"\n\x1b[2J\ufffd'
assert json.load(open('out.json', encoding='utf-8'))['command'] == [name]
assert [row['program'] for row in csv.DictReader(open('out.csv', encoding='utf-8'))] == ["'" + name]
PYTHON
  "$adsm" compare --json - -- true | jq -e '.results | length == 4'
  run -2 compare true --csv /dev/full
  column_is .status 'ok ok ok ok'
}
