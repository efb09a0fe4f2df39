// A program that knows nothing of adsm, built with `-cudart shared`. It prints what it saw.
#include <cstdio>

__global__ void square(int* values) {
  values[blockIdx.x] = blockIdx.x * blockIdx.x;
}

int main() {
  int* values = nullptr;
  int multiprocessors = 0;
  if (cudaMallocManaged(&values, 10 * sizeof *values) != cudaSuccess) return 1;
  square<<<10, 1>>>(values);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  if (cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0) != cudaSuccess) return 1;
  std::printf("%d %d\n", values[9], multiprocessors);
}
