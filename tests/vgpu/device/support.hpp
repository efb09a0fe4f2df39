#pragma once

#include <string>

#include "tests/conformance/support.hpp"

// A test with a process, and so a machine, of its own.
#define MACHINE_TEST(suite, name, inCheckingMode) \
  void suite##name();                             \
  TEST(suite, name) {                             \
    inFreshProcess([] {                           \
      target().machine.checking = inCheckingMode; \
      target().machine.seed = 1;                  \
      suite##name();                              \
    });                                           \
  }                                               \
  void suite##name()
#define PLAIN_TEST(suite, name) MACHINE_TEST(suite, name, 0)
#define CHECKING_TEST(suite, name) MACHINE_TEST(Checking##suite, name, 1)

namespace adsm::test {

inline std::string lastFailure() {
  return cu().library().find<adsmVirtualLastFailureFunction>("adsmVirtualLastFailure")();
}

inline void expectFailure(CUresult result, CUresult expected, const std::string& words) {
  EXPECT_EQ(result, expected) << lastFailure();
  EXPECT_PRED_FORMAT2(testing::IsSubstring, words, lastFailure());
}

}  // namespace adsm::test
