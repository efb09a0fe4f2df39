/* one_sided LARGEST: rank 0 gets, puts and accumulates from 8 to LARGEST bytes of rank 1's patch, which the
 * host holds. It prints the least time of a call, in microseconds; a fence after each batch is included. */
#include <ga.h>
#include <macdecls.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { Get, Put, Accumulate };

static double timeOf(int verb, int array, int64_t lo[], int64_t hi[], double* buffer) {
  int64_t ld = hi[1] + 1 - lo[1];
  const int64_t bytes = ld * (hi[0] + 1 - lo[0]) * 8;
  const int calls = bytes > 1 << 20 ? 1 : bytes > 1 << 14 ? 8 : 64, batches = bytes > 1 << 23 ? 4 : 12;
  double best = 1e9, one = 1;
  for (int batch = 0; batch < batches; ++batch) {
    const double start = MPI_Wtime();
    GA_Init_fence();
    for (int call = 0; call < calls; ++call) {
      if (verb == Get) NGA_Get64(array, lo, hi, buffer, &ld);
      if (verb == Put) NGA_Put64(array, lo, hi, buffer, &ld);
      if (verb == Accumulate) NGA_Acc64(array, lo, hi, buffer, &ld, &one);
    }
    GA_Fence();
    const double each = (MPI_Wtime() - start) / calls;
    if (each < best) best = each;
  }
  return best * 1e6;
}

/* A contiguous patch is one row. A strided one is nearly square, and has half of each of its rows. */
static void measure(int64_t elements, int isStrided, double* buffer) {
  int64_t columns = isStrided ? 1 : elements;
  while (columns * columns < elements) columns *= 2;
  const int64_t rows = elements / columns;
  int64_t dims[] = {2 * rows, isStrided ? 2 * columns : columns}, map[] = {0, rows, 0}, blocks[] = {2, 1};
  int64_t lo[] = {rows, 0}, hi[] = {2 * rows - 1, columns - 1};
  char name[] = "measured";
  const int array = NGA_Create_irreg64(C_DBL, 2, dims, name, blocks, map);
  GA_Zero(array);
  const char* verbs[] = {"get", "put", "accumulate"};
  for (int verb = Accumulate; verb >= Get && GA_Nodeid() == 0; --verb) {
    printf("%s %s %ld %.4f\n", isStrided ? "strided" : "contiguous", verbs[verb], elements * 8,
           timeOf(verb, array, lo, hi, buffer));
  }
  GA_Sync();
  GA_Destroy(array);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  GA_Initialize();
  const int64_t largest = argc == 2 ? atol(argv[1]) / 8 : 0;
  char usage[] = "usage: mpirun -n 2 one_sided LARGEST";
  if (largest < 1 || GA_Nnodes() != 2) GA_Error(usage, 2);
  double* buffer = malloc(largest * sizeof *buffer);
  for (int64_t index = 0; index < largest && GA_Nodeid() == 0; ++index) buffer[index] = 1;
  for (int64_t elements = 1;; elements = elements * 8 < largest ? elements * 8 : largest) {
    measure(elements, 0, buffer);
    measure(elements, 1, buffer);
    if (elements == largest) break;
  }
  free(buffer);
  GA_Terminate();
  MPI_Finalize();
  return 0;
}
