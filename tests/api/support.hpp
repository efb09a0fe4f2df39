// Settings are read once in a process, so each test runs adsm in a child of its own.
#pragma once

#include <adsm/adsm.h>
#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>

namespace adsm::test {

using Settings = std::map<std::string, std::string>;  // names lack "ADSM_"

// If ADSM_DEVICES names real GPUs, tests run on those, and not on the virtual ones that they ask for.
inline bool onRealGpus() {
  const char* devices = std::getenv("ADSM_DEVICES");
  return devices != nullptr && std::string(devices).starts_with("cuda");
}

inline void configure(const Settings& settings) {
  for (const auto& [name, value] : settings) {
    if (name == "DEVICES" && onRealGpus()) continue;
    ASSERT_EQ(adsmConfigure(("ADSM_" + name).c_str(), value.c_str()), adsmSuccess) << name;
  }
}

// The body's expectations must hold.
inline void inProcess(const Settings& settings, const std::function<void()>& body) {
  const auto child = [&] {
    // A death test's child tells no listener of its results.
    testing::TestPartResultArray results;
    {
      const testing::ScopedFakeTestPartResultReporter catcher(
          testing::ScopedFakeTestPartResultReporter::INTERCEPT_ALL_THREADS, &results);
      configure(settings);
      body();
    }
    for (int index = 0; index < results.size(); ++index) std::cerr << results.GetTestPartResult(index);
    std::exit(results.size() == 0 ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "") << testing::PrintToString(settings);
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SKIP_UNDER_SANITIZERS() GTEST_SKIP() << "a sanitizer has its own fault handler, memcpy and addresses"
#else
#define SKIP_UNDER_SANITIZERS()
#endif

#define EXPECT_OK(call)                                                       \
  do {                                                                        \
    const adsmError_t error = (call);                                         \
    EXPECT_EQ(error, adsmSuccess) << #call ": " << adsmGetErrorString(error); \
  } while (false)

inline constexpr std::size_t mebibyte = 1 << 20;
inline constexpr const char* protocols[] = {"adaptive", "rolling", "lazy", "batch"};

template <typename Value>
Value* allocate(std::size_t count) {
  void* memory = nullptr;
  EXPECT_OK(adsmAlloc(&memory, count * sizeof(Value[1])));
  return static_cast<Value*>(memory);
}

// 0, 1, 2...
inline int* allocateRamp(std::size_t count) {
  int* values = allocate<int>(count);
  for (std::size_t index = 0; index < count; ++index) values[index] = static_cast<int>(index);
  return values;
}

// How many values are not factor * index + addend.
inline std::size_t countOffRamp(const int* values, std::size_t count, int factor, int addend) {
  std::size_t wrong = 0;
  for (std::size_t index = 0; index < count; ++index) {
    wrong += values[index] != static_cast<int>(index) * factor + addend;
  }
  return wrong;
}

inline adsmStats currentStats() {
  adsmStats stats{sizeof stats};
  EXPECT_EQ(adsmGetStats(&stats), adsmSuccess);
  return stats;
}

// What the counters gain while `work` runs.
inline adsmStats statsOf(const std::function<void()>& work) {
  const adsmStats before = currentStats();
  work();
  adsmStats gained = currentStats();
  for (const auto counter : {&adsmStats::readFaults, &adsmStats::writeFaults, &adsmStats::hostToDeviceBytes,
                             &adsmStats::deviceToHostBytes, &adsmStats::deviceToDeviceBytes,
                             &adsmStats::launches, &adsmStats::splitLaunches}) {
    gained.*counter -= before.*counter;
  }
  return gained;
}

}  // namespace adsm::test
