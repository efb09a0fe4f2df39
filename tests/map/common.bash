# shellcheck shell=bash disable=SC2034,SC2154 # the tests use these variables, and bats sets $output
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/../apps/common.bash"

programs=$SOURCE/tests/map/programs
export ADSM_DEVICES=virtual:4 ADSM_SPLIT=always

# build_both NAME ARGUMENT...: NAME from adsm map, with NAME.report and kept/, and NAME.plain from cc.
build_both() {
  "$adsm" map --report --keep kept -O1 "${@:2}" -lm -o "$1" 2>"$1.report" || { cat "$1.report" && false; }
  cc -O1 -ffp-contract=off "${@:2}" -lm -o "$1.plain"
}

# agrees NAME ARGUMENT...: the two print the same. The mapped one's counters are left in stats.json.
agrees() {
  echo '{"launches": {"total": 0}}' >stats.json
  ADSM_STATS=stats.json "./$1" "${@:2}" >mapped.out
  "./$1.plain" "${@:2}" >plain.out
  [[ -s plain.out ]]
  diff plain.out mapped.out
}

counter() { jq ".$1" stats.json; }
