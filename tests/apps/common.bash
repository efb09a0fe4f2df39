# shellcheck shell=bash disable=SC2034,SC2154 # the tests use these variables, and bats sets $output
# Meson sets BUILD and SOURCE to the roots of the two trees, and NVCC.
bats_require_minimum_version 1.5.0

adsm=$BUILD/apps/cli/adsm
square=$SOURCE/tests/apps/programs/square.cu
square_function=$SOURCE/tests/apps/programs/square_function.cu

unset "${!ADSM_@}" LD_LIBRARY_PATH
export ADSM_DEVICES=virtual:2

setup() { cd "$BATS_TEST_TMPDIR" || return; }

output_has() {
  [[ $output == *"$1"* ]] || { echo "no '$1' in: $output" && false; }
}

# runs_on_adsm COMMAND...: a build of square.cu gives 1 + 4 + ... + 100, and adsm counted its launch.
runs_on_adsm() {
  rm -f stats.json
  [[ $(ADSM_STATS=stats.json "$@") == 'sum of squares: 385' ]]
  [[ $(jq .launches.total stats.json) == 1 ]]
}
