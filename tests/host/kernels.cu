#include "tests/host/kernels.hpp"

namespace adsm::test {
namespace {

constexpr unsigned blockThreads = 256;

__global__ void add(Word* words, std::size_t count, Word amount) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) words[i] += amount;
}

__global__ void addArray(Word* to, const Word* from, std::size_t count) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) to[i] += from[i];
}

__global__ void histogram(Word* bins, const Word* values, std::size_t count) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) atomicAdd(&bins[values[i]], 1);
}

__global__ void addToList(Node* node, Word amount) {
  for (; node != nullptr; node = node->next) node->value += amount;
}

__global__ void sumList(const Node* node, Word* sum) {
  Word total = 0;
  for (; node != nullptr; node = node->next) total += node->value;
  *sum = total;
}

__device__ std::uint64_t nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void setAfter(Word* word, int milliseconds) {
  for (const std::uint64_t end = nanoseconds() + milliseconds * 1'000'000ULL; nanoseconds() < end;)
    __nanosleep(1000);
  *word = 1;
}

template <typename... Arguments>
adsmError_t launch(void (*kernel)(Arguments...), std::size_t threads, Arguments... arguments) {
  void* pointers[] = {&arguments...};
  const auto blocks = static_cast<unsigned>((threads + blockThreads - 1) / blockThreads);
  return adsmLaunch(reinterpret_cast<const void*>(kernel), {blocks, 1, 1},
                    {threads > 1 ? blockThreads : 1, 1, 1}, pointers, 0, nullptr);
}

}  // namespace

adsmError_t addToEach(Word* words, std::size_t count, Word amount) {
  return launch(add, count, words, count, amount);
}

adsmError_t addToEachOf(Word* to, const Word* from, std::size_t count) {
  return launch(addArray, count, to, from, count);
}

adsmError_t countByValue(Word* bins, const Word* values, std::size_t count) {
  return launch(histogram, count, bins, values, count);
}

adsmError_t addAlong(Node* list, Word amount) {
  return launch(addToList, 1, list, amount);
}

adsmError_t sumAlong(const Node* list, Word* sum) {
  return launch(sumList, 1, list, sum);
}

adsmError_t setLater(Word* word, int milliseconds) {
  return launch(setAfter, 1, word, milliseconds);
}

}  // namespace adsm::test
