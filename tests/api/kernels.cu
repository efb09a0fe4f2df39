#include "tests/api/kernels.hpp"

namespace adsm::test {
namespace {

__device__ std::size_t threadIndex() {
  return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__global__ void addEach(int* sum, const int* left, const int* right, std::size_t count) {
  const std::size_t i = threadIndex();
  if (i < count) sum[i] = left[i] + right[i];
}

__global__ void incrementEach(int* values, std::size_t count) {
  if (threadIndex() < count) ++values[threadIndex()];
}

__global__ void incrementEachAndLinger(int* values, std::size_t count) {
  if (threadIndex() >= count || ++values[threadIndex()] != count) return;
  for (const long long start = clock64(); clock64() - start < 30'000'000'000;) __nanosleep(1000);
}

__global__ void findEach(const int* values, std::size_t count, int wanted, int* found) {
  if (threadIndex() < count && values[threadIndex()] == wanted) *found = wanted;
}

__global__ void relaxEach(unsigned* to, const unsigned* from, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  const int i = y * width + x;
  to[i] = from[i - 1] + from[i + 1] + from[i - width] + from[i + width];
}

__global__ void storeSeven(int* values, const long* index) {
  values[*index] = 7;
}

__global__ void reverseEach(Node** heads, int count) {
  if (threadIndex() >= count) return;
  Node* reversed = nullptr;
  for (Node *node = heads[threadIndex()], *next = nullptr; node != nullptr; reversed = node, node = next) {
    next = node->next;
    *node = {reversed, 2 * node->value};
  }
  heads[threadIndex()] = reversed;
}

unsigned blocksFor(std::size_t count, unsigned threads = threadsPerBlock) {
  return (count + threads - 1) / threads;
}

template <typename... Arguments>
adsmError_t launchOver(std::size_t count, adsmStream_t stream, void (*kernel)(Arguments...),
                       Arguments... values) {
  void* arguments[] = {&values...};
  return adsmLaunch(reinterpret_cast<const void*>(kernel), {blocksFor(count), 1, 1}, {threadsPerBlock, 1, 1},
                    arguments, 0, stream);
}

}  // namespace

adsmError_t add(int* sum, const int* left, const int* right, std::size_t count, adsmStream_t stream) {
  return launchOver(count, stream, addEach, sum, left, right, count);
}

adsmError_t increment(int* values, std::size_t count, adsmStream_t stream) {
  return launchOver(count, stream, incrementEach, values, count);
}

adsmError_t incrementAndLinger(int* values, std::size_t count) {
  return launchOver(count, nullptr, incrementEachAndLinger, values, count);
}

adsmError_t find(const int* values, std::size_t count, int wanted, int* found) {
  return launchOver(count, nullptr, findEach, values, count, wanted, found);
}

adsmError_t relax(unsigned* to, const unsigned* from, int width, int height) {
  void* arguments[] = {&to, &from, &width, &height};
  return adsmLaunch(reinterpret_cast<const void*>(relaxEach), {blocksFor(width, 32), blocksFor(height, 8), 1},
                    {32, 8, 1}, arguments, 0, nullptr);
}

adsmError_t storeAt(int* values, const long* index) {
  return launchOver(1, nullptr, storeSeven, values, index);
}

adsmError_t reverseLists(Node** heads, int count) {
  return launchOver(count, nullptr, reverseEach, heads, count);
}

const void* incrementKernel() {
  return reinterpret_cast<const void*>(incrementEach);
}

}  // namespace adsm::test
