// Data that is larger than the devices, and launches that are cut so that copies and kernels overlap.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <vector>

#include "tests/api/kernels.hpp"
#include "tests/api/support.hpp"

namespace adsm::test {
namespace {

constexpr std::size_t deviceBytes = 64 * mebibyte, count = 2 * deviceBytes / sizeof(int);
const Settings smallDevice{{"DEVICES", "virtual:1"}, {"VIRTUAL_MEMORY", "64M"}};

class SmallDevice : public testing::Test {
 protected:
  void SetUp() override {
    if (onRealGpus()) GTEST_SKIP() << "needs a small device";
  }
};

TEST_F(SmallDevice, SweepsOverTwiceItsMemoryKeepMostOfWhatFitsAndWriteNothingBack) {
  for (const std::size_t launches : {1, 64}) {
    inProcess(smallDevice, [launches] {
      int *values = allocateRamp(count), *found = allocate<int>(1);
      for (int sweep = 0; sweep < 4; ++sweep) {
        const adsmStats stats = statsOf([&] {
          for (std::size_t begin = 0; begin < count; begin += count / launches) {
            EXPECT_OK(find(values + begin, count / launches, static_cast<int>(count) - 1 - sweep, found));
          }
          EXPECT_OK(adsmSync());
        });
        EXPECT_LE(stats.hostToDeviceBytes, count * sizeof(int) * (sweep == 0 ? 100 : 60) / 100)
            << launches << " launches, sweep " << sweep;
        EXPECT_LE(stats.deviceToHostBytes, launches * sizeof(int));
      }
      EXPECT_EQ(*found, count - 4);
    });
  }
}

TEST_F(SmallDevice, DataThatKernelsWriteStreamsThrough) {
  inProcess(smallDevice, [] {
    int* values = allocateRamp(count);
    for (int sweep = 0; sweep < 3; ++sweep) EXPECT_OK(increment(values, count));
    EXPECT_EQ(countOffRamp(values, count, 1, 3), 0);
    EXPECT_LE(currentStats().devices[0].peakBytes, deviceBytes);
    EXPECT_LT(currentStats().hostToDeviceBytes, 2.3 * count * sizeof(int));
  });
}

TEST_F(SmallDevice, ANewWorkingSetTakesOverFromAnOldSweep) {
  inProcess(smallDevice, [] {
    constexpr std::size_t part = count / 64;
    int *old = allocateRamp(count), *fresh = allocateRamp(24 * part), *found = allocate<int>(1);
    for (int sweep = 0; sweep < 3; ++sweep) EXPECT_OK(find(old, count, -1, found));
    const auto sweepFresh = [&] {
      for (std::size_t index = 0; index < 24; ++index) EXPECT_OK(find(fresh + index * part, part, -1, found));
    };
    for (int sweep = 0; sweep < 5; ++sweep) sweepFresh();
    EXPECT_EQ(statsOf(sweepFresh).hostToDeviceBytes, 0);
  });
}

TEST_F(SmallDevice, CopiesAndFillsOfMoreThanItsMemoryStreamThrough) {
  inProcess({{"DEVICES", "virtual:1"}, {"VIRTUAL_MEMORY", "16M"}}, [] {
    constexpr std::size_t bytes = 20 * mebibyte, values = bytes / sizeof(int), row = 4096;
    int *from = allocateRamp(values), *to = allocate<int>(values);
    std::vector<int> ordinary(values);
    EXPECT_OK(increment(from, values));
    EXPECT_EQ(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), cudaSuccess);
    EXPECT_EQ(cudaMemcpy(ordinary.data(), to, bytes, cudaMemcpyDefault), cudaSuccess);
    EXPECT_EQ(countOffRamp(ordinary.data(), values, 1, 1), 0);
    EXPECT_EQ(cudaMemset2D(to, row, 0xff, row - sizeof(int), bytes / row), cudaSuccess);
    EXPECT_EQ(std::count(to, to + values, -1), values - bytes / row);
    EXPECT_EQ(to[values - 1], values);
  });
}

TEST_F(SmallDevice, ALaunchThatFailsAfterItsFirstRoundSaysSo) {
  inProcess(smallDevice, [] {
    int* array = allocate<int>(count);
    EXPECT_OK(increment(array, count));
    void* held = nullptr;
    // The first rounds find their data there, and the later ones no room.
    EXPECT_OK(adsmDeviceAccessBegin(&held, array, deviceBytes - 2 * mebibyte, adsmAccessRead, nullptr));
    const std::string message = adsmGetErrorString(increment(array, count));
    EXPECT_NE(message.find("what it writes is incomplete"), std::string::npos) << message;
    EXPECT_NE(message.find("out of device memory"), std::string::npos) << message;
  });
}

TEST(DeviceMemory, FreedChunksServeTheNextAllocationAndReadAsZero) {
  inProcess({{"DEVICES", "virtual:1"}, {"SPLIT", "never"}}, [] {
    for (const std::size_t size : {20, 20, 6, 20}) {
      const std::size_t values = size * mebibyte / sizeof(int);
      int* array = allocate<int>(values);
      EXPECT_OK(increment(array, values));
      EXPECT_EQ(countOffRamp(array, values, 0, 1), 0);
      EXPECT_OK(adsmFree(array));
    }
    EXPECT_EQ(currentStats().devices[0].peakBytes, 20 * mebibyte);
  });
}

TEST(Pipelining, TheCpuReadsTheFirstResultsWhileTheLastAreComputed) {
  inProcess({{"DEVICES", "virtual:1"}, {"SPLIT", "never"}}, [] {
    constexpr std::size_t values = 16 * mebibyte / sizeof(int);
    int* array = allocateRamp(values);
    EXPECT_OK(incrementAndLinger(array, values));
    EXPECT_EQ(array[5], 6);
    EXPECT_EQ(adsmStreamQuery(nullptr), adsmErrorNotReady);
    EXPECT_EQ(currentStats().launches, 1);
    EXPECT_EQ(currentStats().devices[0].threadBlocks, values / threadsPerBlock);
  });
}

}  // namespace
}  // namespace adsm::test
