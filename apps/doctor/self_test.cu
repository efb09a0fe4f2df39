#include "apps/doctor/self_test.hpp"

#include <array>
#include <memory>
#include <vector>

namespace adsm::doctor {
namespace {

// Several page blocks of the default size, and a multiple of nothing.
constexpr int count = 3'000'017;
constexpr unsigned threadsPerBlock = 256;

__global__ void triple(unsigned* values) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) values[index] *= 3;
}

__global__ void sumNeighbours(const unsigned* values, unsigned* sums) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index > 0 && index < count - 1) sums[index] = values[index - 1] + values[index] + values[index + 1];
}

__global__ void followAndAdvance(unsigned** pointers) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) *pointers[index]++ += index;
}

template <typename Element>
auto allocate() {
  void* memory = nullptr;
  check(adsmAlloc(&memory, count * sizeof(Element)));
  return std::unique_ptr<Element[], decltype(&adsmFree)>(static_cast<Element*>(memory), adsmFree);
}

template <typename Kernel, typename... Arguments>
void launch(Kernel* kernel, Arguments... arguments) {
  void* parameters[] = {&arguments...};
  check(adsmLaunch(reinterpret_cast<const void*>(kernel), {count / threadsPerBlock + 1, 1, 1},
                   {threadsPerBlock, 1, 1}, parameters, 0, nullptr));
}

template <typename Predicate>
void expectAll(Predicate isRight) {
  int index = 0;
  while (index < count && isRight(index)) ++index;
  check(adsmSync());  // a kernel's failure explains more than a wrong value does
  if (index < count) throw std::runtime_error("element " + std::to_string(index) + " is wrong");
}

adsmStats currentStats() {
  adsmStats stats{};
  stats.size = sizeof stats;
  check(adsmGetStats(&stats));
  return stats;
}

std::string testCoherence(bool /*maySplit*/) {
  constexpr int changed = count / 2;
  const auto values = allocate<unsigned>();
  for (int index = 0; index < count; ++index) values[index] = index;
  launch(triple, values.get());
  values[changed] += 1;
  launch(triple, values.get());
  expectAll([&](unsigned index) { return values[index] == 9 * index + (index == changed ? 3 : 0); });
  return "the CPU and kernels took turns on one array, with no copy and no sync";
}

std::string testSplit(bool maySplit) {
  constexpr int steps = 4;
  auto values = allocate<unsigned>();
  auto sums = allocate<unsigned>();
  std::vector<unsigned> expected(count), next(count);
  for (int index = 1; index < count - 1; ++index) values[index] = expected[index] = index * 2654435761U;

  const adsmStats before = currentStats();
  for (int step = 0; step < steps; ++step) {
    launch(sumNeighbours, values.get(), sums.get());
    values.swap(sums);
    for (int index = 1; index < count - 1; ++index) {
      next[index] = expected[index - 1] + expected[index] + expected[index + 1];
    }
    expected.swap(next);
  }
  expectAll([&](int index) { return values[index] == expected[index]; });
  if (!maySplit)
    return "a stencil ran on one device (`adsm doctor --devices cuda:0,0` splits it on one card)";

  const adsmStats after = currentStats();
  if (after.splitLaunches - before.splitLaunches != steps) throw std::runtime_error("a launch was not split");
  for (std::uint64_t device = 0; device < after.deviceCount; ++device) {
    if (after.devices[device].threadBlocks == before.devices[device].threadBlocks) {
      throw std::runtime_error("device " + std::to_string(device) + " got no work");
    }
  }
  return "a stencil was split over " + std::to_string(after.deviceCount) + " devices, and " +
         std::to_string(after.deviceToDeviceBytes - before.deviceToDeviceBytes) + " bytes moved between them";
}

std::string testStoredPointers(bool /*maySplit*/) {
  const auto values = allocate<unsigned>();
  const auto pointers = allocate<unsigned*>();
  for (int index = 0; index < count; ++index) pointers[index] = &values[count - 1 - index];
  launch(followAndAdvance, pointers.get());
  expectAll([&](unsigned index) {
    return pointers[index] == values.get() + count - index && pointers[index][-1] == index;
  });
  return "each side followed pointers that the other had stored";
}

constexpr std::array tests{SelfTest{"coherence", testCoherence}, SelfTest{"split", testSplit},
                           SelfTest{"pointers", testStoredPointers}};

}  // namespace

std::span<const SelfTest> selfTests() {
  return tests;
}

}  // namespace adsm::doctor
