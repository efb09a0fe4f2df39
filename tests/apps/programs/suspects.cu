// suspects NAME: launches one kernel that `adsm explain` or `adsm run --verify` has something to say about.
#include <cstdio>
#include <string>

constexpr int blocks = 8, threads = 32, count = blocks * threads;

struct Rows {
  int width;
  int* cells;
};
__device__ int weights[4] = {1, 2, 3, 4};

__global__ void evenRows(Rows rows) {
  rows.cells[2 * blockIdx.x * rows.width + threadIdx.x] = weights[threadIdx.x % 4];
}

__global__ void takeTickets(int* next, int* slots) {
  slots[atomicAdd(next, 1)] = 1;  // the ticket
}

// Each thread block but the first reads what the one before it writes, with nothing to order the two.
__global__ void race(int* cells) {
  if (threadIdx.x == 0) cells[(blockIdx.x + 1) * threads] = cells[blockIdx.x * threads] + 1;  // the race
}

// 2^24 + 1 rounds down, so the sum depends on whether the ones are added up first.
__global__ void addOnes(float* sum) {
  atomicAdd(sum, 1.0F);
}

__global__ void increment(int* cells) {
  cells[blockIdx.x * threads + threadIdx.x] += 1;
}

__global__ void greet() {
  if (blockIdx.x + threadIdx.x == 0) printf("hello\n");
}

int main(int /*count*/, char** arguments) {
  const std::string name = arguments[1];
  int *small = nullptr, *large = nullptr, *pinned = nullptr;
  cudaMallocManaged(&small, sizeof(int));
  cudaMallocManaged(&large, sizeof(int) * count * 2048);
  cudaMallocHost(&pinned, sizeof(int) * count);
  pinned[0] = 0;
  auto* sum = reinterpret_cast<float*>(small);
  if (name == "addOnes") *sum = 0x1p24F;

  if (name == "evenRows") evenRows<<<blocks, threads>>>({1 << 14, large});
  if (name == "takeTickets") takeTickets<<<blocks, threads>>>(small, large);
  if (name == "race") race<<<blocks, threads>>>(large);
  if (name == "addOnes") addOnes<<<blocks, threads>>>(sum);
  if (name == "increment") {
    for (int* cells : {large, large, pinned}) increment<<<blocks, threads>>>(cells);
    greet<<<blocks, threads>>>();
  }
  if (cudaDeviceSynchronize() != cudaSuccess) return 2;
  std::printf("%d %d\n", large[0], pinned[0]);
}
