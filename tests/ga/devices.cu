#include <cstdlib>

#include "tests/ga/devices.hpp"

namespace adsm::test {

__global__ void addToEach(int* words, long count, int amount) {
  const long index = long{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < count) words[index] += amount;
}

void sendToDevices(void* first, long bytes) {
  const long count = bytes / sizeof(int);
  if (count == 0) return;
  addToEach<<<(count + 255) / 256, 256>>>(static_cast<int*>(first), count, 0);
  if (cudaGetLastError() != cudaSuccess) std::abort();
}

}  // namespace adsm::test
