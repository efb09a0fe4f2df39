// The smallest adsm program: the CPU fills two arrays, a kernel adds them, the CPU reads the sums. No copies.
#include <initializer_list>

#include "example.hpp"

__global__ void add(const float* left, const float* right, float* sum, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) sum[index] = left[index] + right[index];
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv, "vector_add [ELEMENTS]");
  int count = arguments.number(1'000'003, 1, 1 << 30);
  std::printf("vector addition of %d elements\n", count);

  auto* left = allocate<float>(count);
  auto* right = allocate<float>(count);
  auto* sum = allocate<float>(count);
  for (int index = 0; index < count; ++index) {
    left[index] = static_cast<float>(index % 9973);
    right[index] = static_cast<float>(1 + index % 101);
  }

  void* parameters[] = {&left, &right, &sum, &count};
  check(adsmLaunch(reinterpret_cast<const void*>(add), {blocksFor(count, 256), 1, 1}, {256, 1, 1}, parameters,
                   0, nullptr));
  check(adsmSync());

  std::size_t wrong = 0;
  for (int index = 0; index < count; ++index) {
    wrong += sum[index] != static_cast<float>(index % 9973 + 1 + index % 101);
  }
  for (float* array : {left, right, sum}) check(adsmFree(array));
  return report(wrong, count);
}
