// How a launch uses the driver, as the virtual GPUs' meter sees it.
#include <cuda_runtime_api.h>

#include <chrono>
#include <thread>

#include "apps/bench/meter.hpp"
#include "tests/api/kernels.hpp"
#include "tests/api/support.hpp"

namespace adsm::test {
namespace {

class DriverCalls : public testing::Test {
 protected:
  void SetUp() override {
    if (onRealGpus()) GTEST_SKIP() << "only virtual GPUs have a meter";
  }
};

TEST_F(DriverCalls, ARepeatedLaunchOnlyMakesItsContextCurrentAndLaunches) {
  inProcess({{"DEVICES", "virtual:1"}}, [] {
    constexpr int launches = 200;
    int* values = allocateRamp(100);
    for (int launch = 0; launch < 2; ++launch) EXPECT_OK(increment(values, 100));
    const adsmVirtualCalls calls = meterDriver([&] {
      for (int launch = 0; launch < launches; ++launch) EXPECT_OK(increment(values, 100));
    });
    EXPECT_EQ(calls.calls, 2 * launches);
    EXPECT_EQ(countOffRamp(values, 100, 1, launches + 2), 0);
  });
}

TEST_F(DriverCalls, ASplitStencilStepMakesTenForEachDeviceAndFeedsThemSideBySide) {
  // The larger one is worth running its interior while the halo arrives.
  for (const int side : {256, 6144}) {
    inProcess({{"DEVICES", "virtual:4"}, {"SPLIT", "always"}}, [side] {
      constexpr int steps = 4, devices = 4;
      const std::size_t cells = static_cast<std::size_t>(side) * side;
      unsigned *from = allocate<unsigned>(cells), *to = allocate<unsigned>(cells);
      const auto step = [&](int count) {
        for (; count > 0; --count, std::swap(to, from)) EXPECT_OK(relax(to, from, side, side));
      };
      step(8);
      const adsmVirtualCalls calls = meterDriver([&] { step(steps); }, 2'000'000);
      EXPECT_LE(calls.calls, 10 * devices * steps) << side;
      EXPECT_GT(calls.mostInside, 1) << side;
    });
  }
}

TEST_F(DriverCalls, ARectangleOfAnyPitchIsCopiedWithinADevice) {
  inProcess({{"DEVICES", "virtual:1"}, {"VIRTUAL_CHECK", "1"}}, [] {
    int *from = allocateRamp(9), *column = allocate<int>(3);
    EXPECT_EQ(cudaMemcpy2D(column, sizeof(int), from + 1, sizeof(int[3]), sizeof(int), 3, cudaMemcpyDefault),
              cudaSuccess);
    EXPECT_EQ(countOffRamp(column, 3, 3, 1), 0);
  });
}

// For longer than the short kernels behind a lingering one would take.
void expectStillRunning() {
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_EQ(adsmStreamQuery(nullptr), adsmErrorNotReady);
}

// Repeated launches share the driver's events.
TEST(Waiting, AnEventDoesNotWaitForLaterStepsOfARepeatedLaunch) {
  for (const char* devices : {"virtual:1", "virtual:2"}) {
    inProcess({{"DEVICES", devices}, {"SPLIT", "always"}}, [] {
      constexpr int count = 4096, steps = 5;
      int* values = allocate<int>(count);
      values[count - 1] = count - steps - 1;
      cudaEvent_t event = nullptr;
      EXPECT_EQ(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), cudaSuccess);
      for (int step = 0; step < 2 * steps; ++step) {
        if (step == steps) EXPECT_OK(adsmEventRecord(event, nullptr));
        EXPECT_OK(incrementAndLinger(values, count));
      }
      EXPECT_OK(adsmEventSync(event));
      expectStillRunning();
    });
  }
}

TEST(Waiting, TheResultOfARepeatedLaunchDoesNotWaitForAnotherKernel) {
  inProcess({{"DEVICES", "virtual:2"}, {"SPLIT", "always"}}, [] {
    constexpr int count = 4096, steps = 5;
    int *result = allocate<int>(count), *slow = allocateRamp(count), *later = allocate<int>(count);
    // Loading a kernel may wait for those that run.
    EXPECT_OK(incrementAndLinger(later, count));
    for (int step = 0; step < steps; ++step) EXPECT_OK(increment(result, count));
    EXPECT_OK(incrementAndLinger(slow, count));
    for (int step = 0; step < steps; ++step) EXPECT_OK(increment(later, count));
    EXPECT_EQ(countOffRamp(result, count, 0, steps), 0);
    expectStillRunning();
  });
}

}  // namespace
}  // namespace adsm::test
