// phases NAME: 4 MiB go to a kernel in a phase of that name, and come back outside it.
#include <adsm/adsm.h>

#include <cstdio>

template <typename Value>
struct script {};

template <typename Tag>
__global__ void increment(int* values) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

int main(int argc, char** argv) {
  constexpr int count = 1 << 20;
  int* values = nullptr;
  if (argc != 2 || cudaMallocManaged(&values, count * sizeof(int)) != cudaSuccess) return 1;
  adsmPhaseBegin(argv[1]);
  for (int index = 0; index < count; ++index) values[index] = 1;
  increment<script<int>><<<count / 256, 256>>>(values);
  adsmPhaseEnd();
  int sum = 0;
  for (int index = 0; index < count; ++index) sum += values[index];
  std::printf("%d\n", sum);
  return sum == 2 * count ? 0 : 1;
}
