// A plain CUDA program. With SEPARATE defined, its device function is in square_function.cu.
#include <cstdio>

#ifdef SEPARATE
__device__ int square(int value);
#else
__device__ int square(int value) {
  return value * value;
}
#endif

__global__ void squares(int* values) {
  values[threadIdx.x] = square(values[threadIdx.x]);
}

int main() {
  constexpr int count = 10;
  int* values = nullptr;
  if (cudaMallocManaged(&values, count * sizeof(int)) != cudaSuccess) return 1;
  for (int index = 0; index < count; ++index) values[index] = index + 1;
  squares<<<1, count>>>(values);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  int sum = 0;
  for (int index = 0; index < count; ++index) sum += values[index];
  std::printf("sum of squares: %d\n", sum);
}
