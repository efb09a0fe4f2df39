// Kernels as nvcc compiles them, with optimisation and with -G. programs_test.cpp runs them.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cassert>
#include <cstdio>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>

namespace groups = cooperative_groups;

#define KERNEL extern "C" __global__ void

__device__ int globalIndex() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

KERNEL saxpy(float* y, const float* x, float a, int n) {
  for (int i = globalIndex(); i < n; i += gridDim.x * blockDim.x) y[i] = fmaf(a, x[i], y[i]);
}

KERNEL positions(unsigned* out) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const unsigned index = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[index] += index;
}

KERNEL blockSums(int* total, const int* in) {
  extern __shared__ int partial[];
  partial[threadIdx.x] = in[globalIndex()];
  for (unsigned half = blockDim.x / 2; half >= 32; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x >= 32) return;
  int sum = partial[threadIdx.x];
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(~0U, sum, offset);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

KERNEL sumInLockStep(int* data) {
  __shared__ volatile int partial[32];
  partial[threadIdx.x] = data[threadIdx.x];
#pragma unroll 1
  for (int half = 16; half > 0; half /= 2) {
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  data[threadIdx.x] = partial[0];
}

KERNEL collatz(int* steps) {
  int count = 0;
  for (long long n = globalIndex() + 1; n != 1; ++count) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
  steps[globalIndex()] = count;
}

__constant__ int primes[4] = {2, 3, 5, 7};
__device__ int tens[4] = {10, 20, 30, 40};

struct Table {
  char tag;
  short values[4];
};

__device__ __noinline__ int loadGeneric(const int* pointer) {
  return *pointer;
}

KERNEL everySpace(int* out, Table table) {
  __shared__ int shared[4];
  int local[4];
  const int i = threadIdx.x;
  for (int k = 0; k < 4; ++k) local[(k + i) % 4] = 1000 * k;
  shared[3 - i] = 100 * i;
  __syncthreads();
  const int* pointers[] = {primes + i, tens + i, shared + i, local + 3};
  out[i] = table.values[i];
  for (const int* pointer : pointers) out[i] += loadGeneric(pointer);
  out[4 + i] = __isConstant(pointers[i]) + 2 * __isShared(pointers[i]) + 4 * __isLocal(pointers[i]);
}

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

KERNEL recursion(int* data) {
  data[threadIdx.x] = fibonacci(data[threadIdx.x]);
}

__device__ int twice(int x) {
  return 2 * x;
}
__device__ int fromNeighbour(int x) {
  return __shfl_xor_sync(~0U, x, 1);
}
__device__ int negatedFromNeighbour(int x) {
  return -__shfl_xor_sync(~0U, x, 1);
}
__device__ int (*operations[])(int) = {fromNeighbour, negatedFromNeighbour, twice};

KERNEL functionPointers(int* data) {
  data[threadIdx.x] = operations[2](operations[threadIdx.x % 2](data[threadIdx.x]));
}

__device__ __noinline__ int sumOnStack(int n) {
  volatile int* values = static_cast<int*>(alloca(n * sizeof(int)));
  for (int i = 0; i < n; ++i) values[i] = i;
  int sum = 0;
  for (int i = 0; i < n; ++i) sum += values[i];
  return sum;
}

KERNEL dynamicStack(int* data, int rounds) {
  for (int round = 0; round < rounds; ++round) data[threadIdx.x] += sumOnStack(1000 + threadIdx.x);
}

KERNEL heap(int* data) {
  volatile int* cell = static_cast<int*>(malloc(sizeof(int)));
  *cell = globalIndex();
  __syncthreads();
  data[globalIndex()] = *cell + (malloc(~size_t{0} / 2) == nullptr);
  free(const_cast<int*>(cell));
}

KERNEL print(int* count) {
  *count =
      printf("%d|%-5s|%.2s|%6.2f|%llx|%c|%*d|%hhu|%%\n", -7, "ab", "xyz", 2.5F, 1ULL << 40, 'q', 3, 9, 257);
}

KERNEL asserts(int limit) {
  assert(threadIdx.x < limit);
}

KERNEL mathematics(double* out, const double* in) {
  const double x = in[threadIdx.x];
  const float y = x;
  const double results[] = {sin(x),  log(x),       pow(x, 0.3), cbrt(x),
                            cosf(y), expf(-1 / y), atanf(y),    fmodf(y, 3)};
  for (int i = 0; i < 8; ++i) out[8 * threadIdx.x + i] = results[i];
}

KERNEL lockedIncrement(int* lock, volatile int* count) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *count = *count + 1;
  __threadfence();
  atomicExch(lock, 0);
}

// The last thread goes first, so each waits for one that would otherwise run after it.
KERNEL relay(int* order) {
  __shared__ volatile int turn;
  if (threadIdx.x == 0) turn = blockDim.x - 1;
  __syncthreads();
  while (turn != threadIdx.x) {
  }
  order[threadIdx.x] = atomicAdd(order + blockDim.x, 1);
  turn = threadIdx.x - 1;
}

KERNEL lookBack(volatile int* sums) {
  if (threadIdx.x != 0) return;
  int before = 0;
  while (blockIdx.x != 0 && (before = sums[blockIdx.x - 1]) == 0) {
  }
  sums[blockIdx.x] = before + blockIdx.x + 1;
}

KERNEL rotateAcrossGrid(int* data, int rounds) {
  const groups::grid_group grid = groups::this_grid();
  for (int round = 0; round < rounds; ++round) {
    const int value = data[(grid.thread_rank() + blockDim.x) % grid.size()];
    grid.sync();
    data[grid.thread_rank()] = value;
    grid.sync();
  }
}

KERNEL tiles(int* data) {
  const auto tile = groups::tiled_partition<8>(groups::this_thread_block());
  int value = groups::reduce(tile, static_cast<int>(threadIdx.x), groups::plus<int>());
  if (threadIdx.x % 3 == 0) value += 1000 * groups::coalesced_threads().thread_rank();
  data[threadIdx.x] = value;
}

KERNEL sortAndScan(int* data) {
  int items[2] = {data[2 * threadIdx.x], data[2 * threadIdx.x + 1]};
  cub::BlockRadixSort<int, 64, 2>().Sort(items);
  cub::BlockScan<int, 64>().InclusiveSum(items, items);
  data[2 * threadIdx.x] = items[0];
  data[2 * threadIdx.x + 1] = items[1];
}
