// Settings are read once in a process, so each test runs adsm in a child of its own.
#pragma once

#include <adsm/adsm.h>
#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <cstdlib>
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

inline adsmStats currentStats() {
  adsmStats stats{sizeof stats};
  EXPECT_EQ(adsmGetStats(&stats), adsmSuccess);
  return stats;
}

}  // namespace adsm::test
