// How many bytes move. Each expected figure is worked out from the program.
#include <vector>

#include "tests/api/kernels.hpp"
#include "tests/api/support.hpp"

namespace adsm::test {
namespace {

class Traffic : public testing::TestWithParam<const char*> {
 protected:
  static bool under(const std::string& protocol) { return GetParam() == protocol; }
  static Settings onDevices(int count) {
    return {{"PROTOCOL", GetParam()}, {"DEVICES", "virtual:" + std::to_string(count)}, {"SPLIT", "always"}};
  }
};

TEST_P(Traffic, VectorAdditionSharesItsThreadBlocksAndSendsEachInputOnce) {
  inProcess(onDevices(4), [] {
    constexpr std::size_t bytes = 64 * mebibyte, count = bytes / sizeof(int);
    int *left = allocateRamp(count), *right = allocateRamp(count), *sum = allocate<int>(count);
    EXPECT_OK(add(sum, left, right, count));
    EXPECT_EQ(countOffRamp(sum, count, 2, 0), 0);
    const adsmStats stats = currentStats();
    for (std::size_t device = 0; device < stats.deviceCount; ++device) {
      EXPECT_EQ(stats.devices[device].threadBlocks, count / threadsPerBlock / stats.deviceCount);
    }
    EXPECT_EQ(stats.hostToDeviceBytes, 2 * bytes);
    EXPECT_EQ(stats.deviceToDeviceBytes, 0);
    EXPECT_EQ(stats.deviceToHostBytes, under("batch") ? 3 * bytes : bytes);
  });
}

TEST_P(Traffic, StencilStepsMoveOnlyHaloRows) {
  inProcess(onDevices(4), [] {
    constexpr int width = 256, height = 1000, steps = 100;
    constexpr std::size_t cells = std::size_t{width} * height;
    auto* from = reinterpret_cast<unsigned*>(allocateRamp(cells));
    auto* to = reinterpret_cast<unsigned*>(allocateRamp(cells));
    std::vector<unsigned> expected(from, from + cells), next = expected;
    const auto step = [&](int count) {
      for (; count > 0; --count, std::swap(to, from)) EXPECT_OK(relax(to, from, width, height));
    };
    step(2);
    const adsmStats stats = statsOf([&] { step(steps); });
    const std::size_t borders = stats.deviceCount - 1;
    EXPECT_EQ(stats.splitLaunches, borders == 0 ? 0 : steps);
    if (!under("batch")) {
      EXPECT_EQ(stats.deviceToDeviceBytes, steps * borders * 2 * (width - 2) * sizeof *to);
      EXPECT_EQ(stats.hostToDeviceBytes + stats.deviceToHostBytes, 0);
    }

    for (int done = 0; done < steps + 2; ++done, std::swap(next, expected)) {
      const unsigned* old = expected.data();
      unsigned* fresh = next.data();
      for (std::size_t i = width; i < cells - width; ++i) {
        if (i % width == 0 || i % width == width - 1) continue;
        fresh[i] = old[i - 1] + old[i + 1] + old[i - width] + old[i + width];
      }
    }
    EXPECT_TRUE(std::equal(expected.begin(), expected.end(), from));
  });
}

TEST_P(Traffic, OneChangedWordUploadsAnObjectOrABlock) {
  inProcess(onDevices(2), [] {
    constexpr std::size_t bytes = 256 * mebibyte, count = bytes / sizeof(int), changed = count / 3;
    int* values = allocate<int>(count);
    std::memset(values, 1, bytes);
    EXPECT_OK(increment(values, count));
    EXPECT_OK(adsmSync());
    const adsmStats stats = statsOf([&] {
      values[changed] = 5;
      EXPECT_OK(increment(values, count));
    });
    if (under("adaptive")) {
      EXPECT_GT(stats.hostToDeviceBytes, 0);
      EXPECT_LE(stats.hostToDeviceBytes, 2 * mebibyte);
    } else {
      EXPECT_EQ(stats.hostToDeviceBytes, under("rolling") ? 2 * mebibyte : bytes);
    }
    EXPECT_EQ(values[changed], 6);
    EXPECT_EQ(values[changed + 1], 0x01010103);
  });
}

TEST_P(Traffic, MemoryThatWasNeverWrittenIsNotSent) {
  inProcess(onDevices(3), [] {
    constexpr std::size_t count = 3'000'001;
    int* values = allocate<int>(count);
    EXPECT_EQ(values[count / 2], 0);
    EXPECT_OK(increment(values, count));
    EXPECT_EQ(currentStats().hostToDeviceBytes, 0);
    EXPECT_EQ(countOffRamp(values, count, 0, 1), 0);
  });
}

INSTANTIATE_TEST_SUITE_P(Protocol, Traffic, testing::ValuesIn(protocols),
                         [](const auto& instance) { return instance.param; });

TEST(Footprints, KeepInputsOnTheHostAndLeaveTheRestAlone) {
  inProcess({{"PROTOCOL", "adaptive"}, {"DEVICES", "virtual:2"}, {"SPLIT", "always"}}, [] {
    constexpr std::size_t count = 100'000;
    int *input = allocateRamp(count), *overwritten = allocateRamp(count), *untouched = allocateRamp(count);
    EXPECT_OK(add(overwritten, input, input, count));
    EXPECT_OK(adsmSync());
    EXPECT_EQ(currentStats().hostToDeviceBytes, count * sizeof(int));
    const adsmStats stats = statsOf([&] {
      EXPECT_EQ(countOffRamp(input, count, 1, 0), 0);
      untouched[count / 2] = 0;
    });
    EXPECT_EQ(stats.deviceToHostBytes + stats.readFaults + stats.writeFaults, 0);
    EXPECT_EQ(countOffRamp(overwritten, count, 2, 0), 0);
  });
}

}  // namespace
}  // namespace adsm::test
