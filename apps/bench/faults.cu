// What the CPU waits when it touches one word of a protected page block: the signal, the change of protection
// and, for a read, the block's transfer.
#include <benchmark/benchmark.h>

#include <chrono>

#include "apps/examples/example.hpp"

namespace {

constexpr int blocks = 32;
constexpr int stride = (2 << 20) / sizeof(int);  // the default size of a page block
constexpr int count = blocks * stride;

__global__ void fill(int* values, int value) {
  values[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

std::uint64_t faultsSoFar() {
  adsmStats stats{};
  stats.size = sizeof stats;
  check(adsmGetStats(&stats));
  return stats.readFaults + stats.writeFaults;
}

// The seconds for each fault that `touch` takes, over one word of every block.
template <typename Touch>
double timeFaults(volatile int* values, Touch touch) {
  const std::uint64_t before = faultsSoFar();
  const auto start = std::chrono::steady_clock::now();
  for (int index = 0; index < count; index += stride) touch(values[index]);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const std::uint64_t faults = faultsSoFar() - before;
  return faults == 0 ? 0 : time.count() / static_cast<double>(faults);
}

void faults(benchmark::State& state, bool timeWrites) {
  int* values = allocate<int>(count);
  int value = 0;
  const auto round = [&] {
    ++value;
    void* parameters[] = {&values, &value};
    check(adsmLaunch(reinterpret_cast<const void*>(fill), {count / 256, 1, 1}, {256, 1, 1}, parameters, 0,
                     nullptr));
    check(adsmSync());
    const double read = timeFaults(values, [&](volatile int& word) {
      if (word != value) state.SkipWithError("the CPU read a stale value");
    });
    const double write = timeFaults(values, [](volatile int& word) { word = 0; });
    return timeWrites ? write : read;
  };
  round();  // touches and pins the pages
  for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(round());
  check(adsmFree(values));
}

BENCHMARK_CAPTURE(faults, read, false)->Name("read_fault/shared")->UseManualTime()->Iterations(3);
BENCHMARK_CAPTURE(faults, write, true)->Name("write_fault/shared")->UseManualTime()->Iterations(3);

}  // namespace

BENCHMARK_MAIN();
