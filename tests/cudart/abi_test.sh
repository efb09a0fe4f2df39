#!/usr/bin/env bash
# abi_test.sh LIBADSM OUR_CUDART NVIDIA_CUDART TAKEOVER: libadsm stands in for NVIDIA's shared library.
set -euo pipefail
libadsm=$1 ours=$2 nvidia=$3 program=$4

functions() { nm -D --defined-only "$1" | awk '$2 == "T" { sub(/@.*/, "", $3); print $3 }' | sort; }
fail() { echo "$1" >&2; exit 1; }

[[ $(functions "$nvidia") == *cudaMalloc* ]] || fail "found no functions in $nvidia"
missing=$(comm -23 <(functions "$nvidia") <(functions "$libadsm"))
[[ -z $missing ]] || fail "libadsm lacks: $missing"

# Standard error counts too: the loader must have no warning to give.
run() { LD_LIBRARY_PATH=$(dirname "$ours") ADSM_DEVICES=virtual:$1 "$program" 2>&1; }
one=$(run 1) four=$(run 4)
[[ $one =~ ^81\ ([0-9]+)$ ]] || fail "on one GPU it printed: $one"
[[ $four == "81 $((4 * BASH_REMATCH[1]))" ]] || fail "on four GPUs it printed: $four; on one: $one"
