// How a launch uses the driver, as the virtual GPUs' meter sees it.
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

}  // namespace
}  // namespace adsm::test
