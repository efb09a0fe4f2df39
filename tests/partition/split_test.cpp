// Split launches on virtual GPUs, against loops on the CPU and byte counts worked out by hand.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "tests/api/support.hpp"

namespace adsm::test {
namespace {

using Words = std::vector<unsigned>;
constexpr std::uint64_t mebibyte = 1 << 20;

// Two arrays of seeded words, and the CPU's copies of them.
class Arrays {
 public:
  explicit Arrays(std::size_t words) : expected(words), input(words) {
    EXPECT_EQ(adsmAlloc(reinterpret_cast<void**>(&out), 4 * words), adsmSuccess);
    EXPECT_EQ(adsmAlloc(reinterpret_cast<void**>(&in), 4 * words), adsmSuccess);
    unsigned *first = expected.data(), *second = input.data();
    for (unsigned index = 0, state = 1; index < words; ++index) {
      first[index] = state = state * 1664525 + 1013904223;
      second[index] = state ^ state >> 15;
    }
    upload();
  }
  Arrays(const Arrays&) = delete;
  Arrays& operator=(const Arrays&) = delete;
  ~Arrays() {
    adsmFree(out);
    adsmFree(in);
  }

  void upload() const {
    std::ranges::copy(expected, out);
    std::ranges::copy(input, in);
  }

  // Gives what the launch added to the counters.
  adsmStats launch(const char* name, adsmDim3 grid, adsmDim3 block, int a, int b,
                   adsmStream_t stream = nullptr) {
    static adsmModule_t module = nullptr;
    if (module == nullptr) {
      EXPECT_EQ(adsmModuleLoad(&module, KERNELS), adsmSuccess);
    }
    const void* kernel = nullptr;
    EXPECT_EQ(adsmModuleGetKernel(&kernel, module, name), adsmSuccess);
    void* arguments[] = {&out, &in, &a, &b};
    const adsmStats before = currentStats();
    adsmError_t error = adsmLaunch(kernel, grid, block, arguments, 0, stream);
    if (error == adsmSuccess && waits) error = adsmSync();
    EXPECT_EQ(error, adsmSuccess) << name << ": " << adsmGetErrorString(error);
    adsmStats added = currentStats();
    added.deviceToDeviceBytes -= before.deviceToDeviceBytes;
    added.remoteBytes -= before.remoteBytes;
    added.splitLaunches -= before.splitLaunches;
    for (int device = 0; device < ADSM_MAX_DEVICES; ++device)
      added.devices[device].threadBlocks -= before.devices[device].threadBlocks;
    return added;
  }
  adsmStats overVector(const char* name, unsigned threads, int a, int b, adsmStream_t stream = nullptr) {
    return launch(name, {threads / 64, 1, 1}, {64, 1, 1}, a, b, stream);
  }
  adsmStats overMatrix(const char* name, unsigned side) {
    return launch(name, {side / 32, side / 8, 1}, {32, 8, 1}, static_cast<int>(side), static_cast<int>(side));
  }

  bool agree() const { return std::equal(expected.begin(), expected.end(), out); }
  void swap() {
    std::swap(out, in);
    std::swap(expected, input);
  }

  void saxpy(unsigned count, unsigned factor) {
    unsigned *to = expected.data(), *from = input.data();
    for (unsigned i = 0; i < count; ++i) to[i] += factor * from[i];
  }
  void stencil(unsigned side) {
    unsigned *to = expected.data(), *from = input.data();
    for (unsigned y = 1; y + 1 < side; ++y) {
      for (unsigned at = y * side + 1; at + 1 < (y + 1) * side; ++at)
        to[at] = from[at - side] + from[at - 1] + from[at + 1] + 3 * from[at + side];
    }
  }
  void transpose(unsigned side) {
    unsigned *to = expected.data(), *from = input.data();
    for (unsigned at = 0; at < side * side; ++at) to[at] = from[at % side * side + at / side];
  }
  unsigned shuffled(unsigned thread, unsigned count) const { return (input[0] + thread * 77) % count; }

  unsigned *out = nullptr, *in = nullptr;
  Words expected, input;
  bool waits = true;
};

Settings machine(int devices, bool peers, Settings more = {}) {
  more.insert({{"DEVICES", "virtual:" + std::to_string(devices)},
               {"VIRTUAL_PEER_ACCESS", peers ? "on" : "off"},
               {"SPLIT", "always"}});
  return more;
}

void onEveryMachine(const std::function<void(unsigned devices, bool peers)>& body) {
  for (const auto& [devices, peers] : {std::pair(2, false), {3, true}, {4, false}, {8, true}}) {
    inProcess(machine(devices, peers, {{"VIRTUAL_CHECK", std::to_string(devices)}, {"BLOCK_SIZE", "64K"}}),
              [&, count = devices, access = peers] { body(count, access); });
  }
}

TEST(Split, GridStrideLoopsGiveOneDevicesResult) {
  onEveryMachine([](unsigned, bool) {
    constexpr unsigned count = 100'003, threads = 1024;
    Arrays arrays(count);
    arrays.waits = false;
    for (const char* kernel : {"saxpy", "saxpyWide"}) {
      EXPECT_EQ(arrays.overVector(kernel, threads, count, 3).splitLaunches, 1);
      arrays.saxpy(count, 3);
    }
    arrays.overVector("saxpyWithBranch", threads, count, 5);
    for (unsigned i = 0; i < count; ++i)
      arrays.expected[i] += arrays.input[i] % 3 != 0 ? 5 * arrays.input[i] : 0;
    arrays.overVector("runningSumInMemory", threads, count, 0);
    for (unsigned i = threads; i < count; ++i)
      arrays.expected[i] = arrays.expected[i - threads] + arrays.input[i];
    EXPECT_TRUE(arrays.agree());
  });
}

TEST(Split, ScatteredStoresGoRemoteOrAreMerged) {
  onEveryMachine([](unsigned, bool peers) {
    constexpr unsigned count = 1 << 16, threads = 4096;
    Arrays arrays(count);
    const adsmStats first = arrays.overVector("scatter", threads, count, 77);
    EXPECT_EQ(first.splitLaunches, 1);
    EXPECT_EQ(first.remoteBytes > 0, peers);
    arrays.waits = false;
    EXPECT_EQ(arrays.overVector("scatterBytes", threads, 4 * count, 77).splitLaunches, 1);
    EXPECT_EQ(arrays.overVector("scatterVectors", threads, count / 4, 77).splitLaunches, 1);
    EXPECT_EQ(arrays.overVector("scatterMixedWidths", threads, count, 77).splitLaunches, peers ? 1 : 0);

    Words& expected = arrays.expected;
    const Words& input = arrays.input;
    auto* bytes = reinterpret_cast<unsigned char*>(expected.data());
    for (unsigned i = 0; i < threads; ++i) expected[arrays.shuffled(i, count)] += input[i];
    for (unsigned i = 0; i < threads; ++i) bytes[arrays.shuffled(i, 4 * count)] = input[i];
    for (unsigned i = 0; i < threads; ++i)
      std::ranges::copy(Words{input[i], 1, 2, 3}, &expected[4UL * arrays.shuffled(i, count / 4)]);
    for (unsigned i = 0; i < threads; ++i) {
      unsigned& word = expected[arrays.shuffled(i, count)];
      word = input[i] % 2 == 0 ? input[i] : (word & ~0xFFU) | 7;
    }
    EXPECT_TRUE(arrays.agree());
  });
}

TEST(Split, KernelsThatFollowLoadedPointersAreSplit) {
  onEveryMachine([](unsigned, bool) {
    constexpr unsigned threads = 1024;
    Arrays arrays(2UL * threads);
    std::vector<unsigned*> cells;
    for (const unsigned allocations : {16, 512}) {
      while (cells.size() < allocations) adsmAlloc(reinterpret_cast<void**>(&cells.emplace_back()), 256);
      for (unsigned i = 0; i < threads; ++i)
        reinterpret_cast<unsigned**>(arrays.in)[i] = cells[i % allocations] + i / allocations;
      EXPECT_EQ(arrays.overVector("writeThroughPointers", threads, 0, 0).splitLaunches,
                allocations == 16 ? 1 : 0);
      EXPECT_EQ(arrays.overVector("readThroughPointers", threads, 0, 0).splitLaunches, 1);
      for (unsigned i = 0; i < threads; ++i) ++arrays.expected[i];
      EXPECT_TRUE(arrays.agree());
    }
  });
}

TEST(Split, RemoteBytesAreCountedOutsideCheckingMode) {
  inProcess(machine(2, true), [] {
    constexpr unsigned count = 1 << 21, threads = 4096;
    Arrays arrays(count);
    std::uint64_t remote = 0;
    for (unsigned i = 0; i < threads; ++i) {
      const bool onSecond = i >= threads / 2;
      remote += onSecond != ((arrays.input[0] + i * 1001) % count >= count / 2) ? 4 : 0;
      remote += onSecond ? 4 : 0;  // in[0]
    }
    EXPECT_EQ(arrays.overVector("gather", threads, count, 1001).remoteBytes, remote);
  });
}

TEST(Split, RacingStoresLeaveAValueThatSomeThreadWrote) {
  onEveryMachine([](unsigned, bool) {
    Arrays arrays(4096);
    arrays.expected = arrays.input;
    arrays.upload();
    EXPECT_EQ(arrays.overVector("race", 4096, 64, 0).splitLaunches, 1);
    for (unsigned slot = 0; slot < 64; ++slot) {
      const unsigned flipped = arrays.out[slot] ^ arrays.input[slot];
      EXPECT_TRUE(flipped == 0xFF || flipped == 0xFF00 || flipped == 0xFF0000 || flipped == 0xFF000000)
          << flipped;
    }
  });
}

struct Statistics {
  unsigned sum, least, most;
  int signedLeast, signedMost;
  unsigned all, any, odd;
  std::uint64_t wideSum;
  std::int64_t wideLeast;
  float floatSum, unused;
  double doubleSum;

  void add(unsigned value) {
    sum += value;
    least = std::min(least, value);
    most = std::max(most, value);
    signedLeast = std::min(signedLeast, static_cast<int>(value));
    signedMost = std::max(signedMost, -static_cast<int>(value / 2) - 1);
    all &= value | 0xFFFF00;
    any |= value & 0xF0F0;
    odd ^= value;
    wideSum += value;
    wideLeast = std::min(wideLeast, std::int64_t{value} << 20);
    floatSum += static_cast<float>(value % 8);
    doubleSum += value % 8;
  }
};

TEST(Split, AtomicsArePrivatisedAndCombined) {
  onEveryMachine([](unsigned devices, bool) {
    constexpr unsigned count = 8192, bins = 100;
    Arrays arrays(count);
    Statistics statistics{5, ~0U, 5, 5, INT32_MIN, ~0U, 1, 5, 5, INT64_MAX, 5, 5, 5};
    std::memcpy(arrays.expected.data(), &statistics, sizeof statistics);
    arrays.upload();
    EXPECT_EQ(arrays.overVector("statistics", count, 0, 0).splitLaunches, 1);
    for (const unsigned value : arrays.input) statistics.add(value);
    std::memcpy(arrays.expected.data(), &statistics, sizeof statistics);

    arrays.overVector("histogram", count, count, bins);
    EXPECT_EQ(arrays.overVector("histogram", count, count, bins).deviceToDeviceBytes,
              (devices - 1) * 4 * bins);
    for (const unsigned value : arrays.input) arrays.expected[value % bins] += 2;
    EXPECT_TRUE(arrays.agree());

    // A launch that is refused has cleared the private copies, and must lose nothing by that.
    const void* kernel = nullptr;
    adsmModule_t module = nullptr;
    int numbers[] = {count, bins};
    void* arguments[] = {&arrays.out, &arrays.in, &numbers[0], &numbers[1]};
    arrays.upload();
    adsmModuleLoad(&module, KERNELS);
    adsmModuleGetKernel(&kernel, module, "histogram");
    EXPECT_EQ(adsmLaunch(kernel, {64, 1, 1}, {64, 1, 1}, arguments, mebibyte, nullptr),
              adsmErrorInvalidLaunch);
    arrays.overVector("saxpy", count, count, 0);
    EXPECT_TRUE(arrays.agree());
  });
}

TEST(Split, ThreadBlocksThatTalkStayTogether) {
  inProcess(machine(4, true), [] {
    Arrays arrays(1025);
    std::fill_n(arrays.out, 1025, 0);
    EXPECT_EQ(arrays.overVector("tickets", 1024, 0, 0).splitLaunches, 0);
    EXPECT_EQ(std::count(arrays.out + 1, arrays.out + 1025, 1), 1024);
  });
}

TEST(Split, AStencilExchangesOnlyItsHalosAndATransposeOnlyWhatChangesHands) {
  onEveryMachine([](unsigned devices, bool) {
    constexpr unsigned side = 384;
    Arrays arrays(std::size_t{side} * side);
    arrays.waits = false;
    for (int step = 0; step < 4; ++step) {
      const adsmStats added = arrays.overMatrix("stencil", side);
      if (step >= 2) {
        EXPECT_EQ(added.deviceToDeviceBytes, 2 * (devices - 1) * 4 * (side - 2));
      }
      arrays.stencil(side);
      arrays.swap();
    }
    for (int step = 0; step < 2; ++step) {
      EXPECT_LE(arrays.overMatrix("transpose", side).deviceToDeviceBytes,
                4 * side * side / devices * (devices - 1));
      arrays.transpose(side);
      arrays.swap();
    }
    arrays.swap();
    EXPECT_TRUE(arrays.agree());
  });
}

TEST(Split, AnEarlyUploadAddsNothingToTheHalos) {
  inProcess(machine(3, true, {{"BLOCK_SIZE", "64K"}}), [] {
    constexpr unsigned side = 1024;  // a third of it is no whole number of thread blocks
    Arrays arrays(std::size_t{side} * side);
    EXPECT_GT(currentStats().hostToDeviceBytes, 4 * side * side);
    EXPECT_LE(arrays.overMatrix("stencil", side).deviceToDeviceBytes, 2 * 2 * 4 * side);
  });
}

TEST(Split, CopiesTakeRowsAndColumnsFromTheDevicesThatHaveThem) {
  inProcess(machine(3, true), [] {
    constexpr std::size_t side = 1024, pitch = 4 * side, width = 4000;
    Arrays arrays(side * side);
    Words copied(side * side);
    arrays.overMatrix("transpose", side);
    arrays.transpose(side);
    std::uint64_t between = currentStats().deviceToDeviceBytes;
    EXPECT_EQ(cudaMemcpy(copied.data(), arrays.out, side * pitch, cudaMemcpyDefault), cudaSuccess);
    EXPECT_TRUE(copied == arrays.expected);
    EXPECT_EQ(currentStats().deviceToDeviceBytes, between);

    arrays.overVector("scale", side * side, side * side, 1);
    between = currentStats().deviceToDeviceBytes;
    EXPECT_EQ(cudaMemcpy2D(copied.data(), width, arrays.out, pitch, width, side, cudaMemcpyDefault),
              cudaSuccess);
    for (std::size_t row = 0; row < side; ++row)
      EXPECT_EQ(std::memcmp(&copied[row * width / 4], &arrays.input[row * side], width), 0) << row;
    EXPECT_LE(currentStats().deviceToDeviceBytes - between,
              2 * pitch);  // rows that two of three devices share
  });
}

TEST(Split, EachDeviceHoldsItsShareOfALargeStencil) {
  inProcess(machine(2, true), [] {
    constexpr unsigned side = 5824;  // 64.7 MiB for each device and array
    Arrays arrays(std::size_t{side} * side);
    arrays.waits = false;
    for (int step = 0; step < 2; ++step) {
      arrays.swap();
      arrays.overMatrix("stencil", side);
      arrays.stencil(side);
    }
    EXPECT_TRUE(arrays.agree());
    for (const int device : {0, 1})
      EXPECT_LE(currentStats().devices[device].peakBytes, 1.1 * 4 * side * side);
  });
}

TEST(Split, ArraysLargerThanAnyDeviceFitInAllTogether) {
  for (const bool peers : {true, false}) {
    inProcess(machine(4, peers, {{"SPLIT", "auto"}, {"VIRTUAL_MEMORY", "20M"}}), [peers] {
      constexpr unsigned side = 2368, count = side * side;  // 21.4 MiB
      Arrays arrays(count);
      arrays.overVector("saxpy", 16384, count, 3);
      arrays.saxpy(count, 3);
      arrays.swap();
      arrays.overMatrix("stencil", side);
      arrays.stencil(side);
      EXPECT_EQ(currentStats().deviceToHostBytes, 0);
      arrays.swap();
      arrays.overMatrix("transpose", side);
      arrays.transpose(side);
      if (peers) {
        EXPECT_EQ(currentStats().deviceToHostBytes, 0);
      }
      EXPECT_TRUE(arrays.agree());
    });
  }
}

TEST(Split, UnderAutoOnlyALargeLaunchIsSplit) {
  inProcess(machine(4, true, {{"SPLIT", "auto"}}), [] {
    EXPECT_EQ(Arrays(1 << 16).overVector("scale", 1 << 16, 1 << 16, 3).splitLaunches, 0);
    EXPECT_EQ(Arrays(1 << 23).overVector("scale", 1 << 23, 1 << 23, 3).splitLaunches, 1);
  });
}

std::uint32_t devicesThatRan(const adsmStats& added) {
  std::uint32_t devices = 0;
  for (int device = 0; device < ADSM_MAX_DEVICES; ++device)
    devices |= added.devices[device].threadBlocks != 0 ? 1U << device : 0;
  return devices;
}

TEST(Hints, ConfineAThreadOrAStream) {
  inProcess(machine(4, true), [] {
    Arrays arrays(4096);
    adsmStream_t stream = nullptr;
    adsmStreamCreate(&stream);
    EXPECT_EQ(adsmThreadSetDevices(0b1010), adsmSuccess);
    EXPECT_EQ(adsmStreamSetDevices(stream, 0b0100), adsmSuccess);
    EXPECT_EQ(devicesThatRan(arrays.overVector("saxpy", 4096, 4096, 1)), 0b1010);
    EXPECT_EQ(devicesThatRan(arrays.overVector("saxpy", 4096, 4096, 1, stream)), 0b0100);
    EXPECT_EQ(adsmThreadSetDevices(0), adsmSuccess);
    EXPECT_EQ(devicesThatRan(arrays.overVector("saxpy", 4096, 4096, 1)), 0b1111);
    arrays.saxpy(4096, 3);
    EXPECT_TRUE(arrays.agree());

    EXPECT_EQ(adsmThreadSetDevices(0b10001), adsmErrorInvalidValue);
    EXPECT_STREQ(adsmGetErrorString(adsmErrorInvalidValue),
                 "there is no device 4; there are 4, numbered from 0");
    EXPECT_EQ(adsmSetLayout(&stream, adsmLayoutBlock, 0), adsmErrorInvalidValue);
    EXPECT_EQ(adsmSetLayout(arrays.in, adsmLayoutBlockCyclic, 0), adsmErrorInvalidValue);
  });
}

TEST(Hints, OfALayoutChangeWhereDataIsAndNoResult) {
  onEveryMachine([](unsigned devices, bool peers) {
    constexpr unsigned side = 192, count = side * side;
    Arrays arrays(count);
    EXPECT_EQ(adsmSetLayout(arrays.in, adsmLayoutReplicated, 0), adsmSuccess);
    arrays.overVector("saxpy", count, count, 1);
    EXPECT_EQ(currentStats().hostToDeviceBytes + currentStats().deviceToDeviceBytes,
              (devices + 1) * 4 * count);
    arrays.saxpy(count, 1);
    for (const adsmLayout_t layout : {adsmLayoutBlock, adsmLayoutBlockCyclic}) {
      EXPECT_EQ(adsmSetLayout(arrays.in, layout, 1000), adsmSuccess);
      EXPECT_EQ(adsmSetLayout(arrays.out, layout, 3000), adsmSuccess);
      for (int step = 0; step < 2; ++step) {
        arrays.swap();
        EXPECT_EQ(arrays.overMatrix("stencil", side).remoteBytes > 0, peers);
        arrays.stencil(side);
      }
    }
    EXPECT_TRUE(arrays.agree());
  });
}

}  // namespace
}  // namespace adsm::test
