#!/usr/bin/env bats
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

examples=$BUILD/apps/examples

# everywhere SPLITS THREAD_BLOCKS EXAMPLE ARGUMENT...: it checks its own result on 1 to 16 devices under every
# protocol, and the counters show that each thread block ran once. Small page blocks give small arrays many.
everywhere() {
  local splits=$1 blocks=$2 devices protocol
  shift 2
  for devices in {1..16}; do
    for protocol in batch lazy rolling adaptive; do
      echo "$devices devices, $protocol"
      ADSM_DEVICES=virtual:$devices ADSM_PROTOCOL=$protocol ADSM_SPLIT=always ADSM_BLOCK_SIZE=16K \
        ADSM_VIRTUAL_CHECK=$devices ADSM_STATS=$devices-$protocol.json "$examples/$1" "${@:2}" >log || { cat log && false; }
    done
  done
  jq -es --argjson blocks "$blocks" --argjson splits "$splits" 'length == 64 and all(
    ([.devices[].thread_blocks] | add) == $blocks
    and (($splits | not) or (.devices | length) == 1 or .launches.split == .launches.total))' ./*.json
}

@test "vector addition is right everywhere" { everywhere true 79 vector_add 20011; }
@test "the heat stencil is right everywhere" { everywhere true $((3 * 19 * 5)) heat_stencil 70 149 5 2; }
@test "the matrix product is right everywhere" { everywhere true $((17 * 2)) matrix_product 261 19 23; }
@test "the linked lists are right everywhere" { everywhere false 17 linked_lists 1030 4; }

@test "the smallest sizes work on more devices than thread blocks" {
  export ADSM_DEVICES=virtual:16 ADSM_SPLIT=always
  "$examples/vector_add" 1
  "$examples/heat_stencil" 1 1 2 1
  "$examples/matrix_product" 1 1 1
  "$examples/linked_lists" 1 0
}

@test "a bad size is refused" {
  run -2 "$examples/heat_stencil" 100 0
  output_has 'usage: heat_stencil'
}

@test "the demo shows the split, and that each protocol moves less to the devices than batch" {
  run -0 "$SOURCE/tools/demo" "$BUILD"
  output_has 'launches: 30, split: 30'
  batch=$(awk '$1 == "batch" { print $2 }' <<<"$output")
  for protocol in lazy rolling adaptive; do
    bytes=$(awk -v protocol=$protocol '$1 == protocol { print $2 }' <<<"$output")
    ((bytes >= 2050 * 2001 * 4 && bytes < batch))
  done
}

@test "a kernel runs even if the C compiler's optimiser crashes on it" {
  mkdir bin
  cat >bin/cc <<SCRIPT
#!/bin/sh
case " \$* " in *' -O0 '*) exec $(command -v cc) "\$@" ;; esac
touch crashed
exit 4
SCRIPT
  chmod +x bin/cc
  PATH=$PWD/bin:$PATH XDG_CACHE_HOME=$PWD "$BUILD/apps/examples/vector_add" 1000
  [[ -e crashed ]]
}
