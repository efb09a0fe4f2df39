// What adsm costs the CPU: a fault, a launch, and writing to an array that a kernel has read. On virtual GPUs
// the driver's part of each time is a virtual driver's.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "apps/bench/meter.hpp"
#include "apps/examples/example.hpp"

namespace {

__global__ void fill(int* values, int value) {
  values[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

__global__ void findNegative(const int* values, int* found) {
  if (values[blockIdx.x * blockDim.x + threadIdx.x] < 0) *found = 1;
}

template <typename... Parameters>
void launch(void (*kernel)(Parameters...), int threads, std::type_identity_t<Parameters>... arguments) {
  void* addresses[] = {&arguments...};
  check(adsmLaunch(reinterpret_cast<const void*>(kernel), {blocksFor(threads, 256), 1, 1}, {256, 1, 1},
                   addresses, 0, nullptr));
}

struct Cost {
  double seconds, faults;
};

template <typename Action>
Cost costOf(Action action) {
  const adsmStats before = statistics();
  const auto start = std::chrono::steady_clock::now();
  action();
  benchmark::ClobberMemory();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const adsmStats after = statistics();
  return {time.count(),
          static_cast<double>(after.readFaults + after.writeFaults - before.readFaults - before.writeFaults)};
}

// The CPU's first read of a word that a kernel wrote, transfer included, or its first write after that.
void touch(benchmark::State& state, bool timeWrite) {
  constexpr int count = 1024;
  int* values = allocate<int>(count);
  volatile int& word = values[0];
  int value = 0;
  double faults = 0;
  for ([[maybe_unused]] auto iteration : state) {
    launch(fill, count, values, ++value);
    check(adsmSync());
    const Cost read = costOf([&] {
      if (word != value) state.SkipWithError("the CPU read a stale value");
    });
    const Cost write = costOf([&] { word = 0; });
    state.SetIterationTime((timeWrite ? write : read).seconds);
    faults += (timeWrite ? write : read).faults;
  }
  state.counters["faults"] = {faults, benchmark::Counter::kAvgIterations};
  check(adsmFree(values));
}

// One thread block on resident data, among so many live allocations. The CPU column is the caller's time.
void launches(benchmark::State& state, bool waitForEach) {
  std::vector<int*> arrays(state.range(0));
  for (int*& array : arrays) array = allocate<int>(256);
  int* values = arrays[arrays.size() / 2];
  launch(fill, 256, values, 1);
  check(adsmSync());
  const int batch = waitForEach ? 1 : 100;
  std::vector<double> outsideDriver;
  while (state.KeepRunningBatch(batch)) {
    Cost cost{};
    const adsmVirtualCalls driver = meterDriver([&] {
      cost = costOf([&] {
        for (int number = 0; number < batch; ++number) launch(fill, 256, values, 1);
      });
    });
    if (driver.calls != 0) outsideDriver.push_back((cost.seconds * 1e9 - driver.nanoseconds) / batch);
    check(adsmSync());
  }
  std::ranges::sort(outsideDriver);
  if (!outsideDriver.empty()) state.counters["own_ns"] = outsideDriver[outsideDriver.size() / 2];
  for (int* array : arrays) check(adsmFree(array));
}

// The CPU writes all of 1 GiB that a kernel has read, and then as much ordinary memory.
void rewrite(benchmark::State& state, bool afterSparseWrites) {
  constexpr int count = 1 << 28;
  int *values = allocate<int>(count), *found = allocate<int>(1);
  std::vector<int> ordinary(count);
  const auto readOnDevice = [&] {
    launch(findNegative, count, values, found);
    check(adsmSync());
  };
  std::fill_n(values, count, 1);
  readOnDevice();
  for (int phase = 1; afterSparseWrites && phase <= 3; ++phase) {
    for (int index = phase; index < count; index += count / 61) values[index] = 2;
    readOnDevice();
  }
  Cost shared{};
  double ordinarySeconds = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const Cost cost = costOf([&] { std::fill_n(values, count, 3); });
    readOnDevice();
    ordinarySeconds += costOf([&] { std::fill_n(ordinary.data(), count, 3); }).seconds;
    benchmark::DoNotOptimize(ordinary.data());
    state.SetIterationTime(cost.seconds);
    shared = {shared.seconds + cost.seconds, std::max(shared.faults, cost.faults)};
  }
  state.counters["most_faults"] = shared.faults;
  state.counters["speed_over_ordinary"] = ordinarySeconds / shared.seconds;
  check(adsmFree(values));
  check(adsmFree(found));
}

BENCHMARK_CAPTURE(touch, read, false)->UseManualTime()->Iterations(1000);
BENCHMARK_CAPTURE(touch, write, true)->UseManualTime()->Iterations(1000);
BENCHMARK_CAPTURE(launches, queued, false)->ArgName("allocations")->Arg(10)->Arg(100'000)->Iterations(10'000);
BENCHMARK_CAPTURE(launches, awaited, true)->ArgName("allocations")->Arg(10)->Iterations(1000);
BENCHMARK_CAPTURE(rewrite, plain, false)->UseManualTime()->Iterations(3)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(rewrite, after_sparse, true)->UseManualTime()->Iterations(3)->Unit(benchmark::kMillisecond);

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  adsmDeviceInfo device{};
  check(adsmGetDeviceInfo(&device, 0));
  benchmark::AddCustomContext("device", device.name);
  benchmark::RunSpecifiedBenchmarks();
}
