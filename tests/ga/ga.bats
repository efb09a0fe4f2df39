#!/usr/bin/env bats
# GA_ROUNDS=200 makes the random calls a long campaign.
# shellcheck source=tests/apps/common.bash
source "$BATS_TEST_DIRNAME/../apps/common.bash"

programs=$BUILD/tests/ga
examples=$BUILD/apps/ga
rounds=${GA_ROUNDS:-2}
export ADSM_SPLIT=always

# on TRANSPORT RANKS COMMAND...
on() {
  local options=(--allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1
    --mca btl_tcp_if_include lo --mca odls_base_sigkill_timeout 0)
  case $1 in
    memory) options+=(--mca btl "self,vader") ;;
    tcp) options+=(--mca btl "self,tcp" --mca osc pt2pt) ;;
    two-nodes) options+=(--mca btl "self,tcp" -x "LD_PRELOAD=$programs/libtwo_nodes.so") ;;
  esac
  timeout $((200 + 20 * rounds)) mpirun "${options[@]}" -n "${@:2}" </dev/null
}

needs_debians() { [[ -x $programs/random_calls_debian ]] || skip "Debian's Global Arrays is not installed"; }

@test "one object file prints the same with both libraries, on 1 to 4 ranks and both transports" {
  needs_debians
  for ranks in 1 2 3 4; do
    on memory $ranks "$programs/random_calls_debian" "$rounds" ${ranks}000 portable >expected
    [[ -s expected ]]
    for transport in memory tcp; do
      on $transport $ranks "$programs/random_calls" "$rounds" ${ranks}000 portable >found
      diff expected found
    done
  done
}

@test "random calls agree with their model on every distribution, under each protocol" {
  ADSM_PROTOCOL=adaptive ADSM_VIRTUAL_CHECK=1 on memory 3 "$programs/random_calls" "$rounds" 1 >/dev/null
  ADSM_PROTOCOL=lazy on two-nodes 4 "$programs/random_calls" "$rounds" 1001 >/dev/null
  ADSM_PROTOCOL=rolling on tcp 2 "$programs/random_calls" "$rounds" 2001 >/dev/null
  ADSM_PROTOCOL='batch' "$programs/random_calls" "$rounds" 3001 >/dev/null
}

@test "concurrent updates lose nothing, and groups, locks and scans work" {
  on memory 4 "$programs/cooperation"
  on tcp 3 "$programs/cooperation"
  on two-nodes 4 "$programs/cooperation" accumulates increments locks
}

@test "Debian's library meets the same expectations" {
  needs_debians
  on memory 3 "$programs/cooperation_debian"
}

@test "operations run where the data is, move only its bytes, and need no help from the owner" {
  "$programs/on_gpus"
  on memory 3 "$programs/on_gpus"
  on tcp 2 "$programs/on_gpus"
}

@test "MPI takes shared memory, also where it reads another process's memory" {
  OMPI_MCA_btl_vader_single_copy_mechanism=cma on memory 3 "$programs/plain_mpi"
  on tcp 2 "$programs/plain_mpi"
}

@test "a mistake ends the job, and names the call and the bounds" {
  while IFS='|' read -r mistake message; do
    run -1 on memory 2 "$programs/mistakes" "$mistake"
    output_has "$message"
  done <<'TEXT'
early|GA_Sync: Global Arrays is not initialised
handle|rank 1: NGA_Put: -999 is not the handle of an array
index|NGA_Get: [0:3,0:6] is not a patch of the array "table", whose bounds are [0:9,0:5]
element|NGA_Read_inc: [3:3,6:6] is not a patch
ld|NGA_Get: ld[0] is 0, and the patch [0:1,0:2] needs 3
type|GA_Ddot: the array "table" has the type 1001, and must have 1004
solver|GA_Solve: adsm-ga does not offer linear solvers
TEXT
}

@test "a rank that dies ends the job" {
  run -137 on memory 3 "$programs/mistakes" killed
  run -137 on tcp 2 "$programs/mistakes" killed
  run -1 on memory 2 "$programs/mistakes" gone
}

@test "a step of the stencil moves only ghost rows, and is split over each rank's GPUs" {
  run -0 on memory 3 "$examples/ga_stencil" 300 1030 4
  output_has 'all 309000 values match'
  [[ $output =~ split:\ [1-9] && $output =~ ([0-9]+)\ in\ ghost\ rows,\ ([0-9]+)\ to\ GPUs,\ ([0-9]+)\ from ]]
  ((BASH_REMATCH[2] > 0 && 10 * BASH_REMATCH[2] <= 11 * BASH_REMATCH[1] && 10 * BASH_REMATCH[3] <= 11 * BASH_REMATCH[1]))
}

@test "the blocked product is right" {
  run -0 on tcp 3 "$examples/ga_product" 100 32
  output_has 'all 10000 values match'
}

@test "the benchmark compares both libraries" {
  needs_debians
  run -0 "$SOURCE/apps/ga/compare" "$examples" 1 8 shared-memory
  [[ $output =~ \ 8\ +[0-9.]+\ /\ [0-9.]+ ]]
}

@test "pkg-config serves mpicc, cc and adsm nvcc from a tree that has moved" {
  "$SOURCE/tools/install" "$BUILD" installed
  mv installed moved
  read -ra options < <(PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig pkg-config --cflags --libs adsm-ga)
  for compiler in mpicc cc; do
    $compiler -std=c99 -pedantic-errors "$SOURCE/tests/ga/mistakes.c" "${options[@]}" -o $compiler.out
    ldd $compiler.out | grep -qF "$PWD/moved/lib/pkgconfig/../libadsm-ga.so"
    ./$compiler.out none
  done
  # With libmpi first, MPI_Init must still be the one that asks for threads.
  cc -x c - -Wl,--no-as-needed -lmpi "${options[@]}" -o mpi_first <<'C'
#include <mpi.h>
int main(int level, char** argv) {
  MPI_Init(&level, &argv);
  MPI_Query_thread(&level);
  return MPI_Finalize() + (level != MPI_THREAD_MULTIPLE);
}
C
  ./mpi_first
  moved/bin/adsm nvcc -I"$SOURCE" "$SOURCE/apps/ga/ga_stencil.cu" "${options[@]}" -o stencil
  on memory 2 ./stencil 20 20 2
}
