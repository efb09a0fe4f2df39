// Failures of the driver, injected in the virtual GPUs.
#include <adsm/virtual.h>
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstring>

#include "tests/host/support.hpp"

namespace adsm::test {
namespace {

constexpr int outOfMemory = 2, launchFailed = 719, unknownError = 999;  // CUresults; the second is sticky

void inject(adsmVirtualInjector injector) {
  int devices = 0;
  ASSERT_OK(adsmGetDeviceCount(&devices));
  void* library = dlopen("libadsm-vgpu.so", RTLD_LAZY | RTLD_NOLOAD);
  ASSERT_NE(library, nullptr);
  reinterpret_cast<adsmVirtualInjectFunction>(dlsym(library, "adsmVirtualInject"))(injector);
}

std::atomic<int> callsLeft = 0, injected = 0;

int failOneCall(const char* call) {
  // The runtime does not look at what these return.
  if (std::strcmp(call, "cuCtxSetCurrent") == 0 || std::strcmp(call, "cuMemRelease") == 0) return 0;
  return --callsLeft == 0 ? injected.load() : 0;
}

// Three arrays do not fit together, so this uploads, downloads, copies between devices and evicts. A launch
// that fails must have changed nothing, or say so.
void runWhileOneCallFails() {
  constexpr std::size_t count = 3 * wordsPerMebibyte / 4;
  std::array<Word*, 3> arrays{};
  std::array<Word, 3> firsts{5, 500, 50'000};
  for (std::size_t index = 0; index < arrays.size(); ++index) {
    arrays[index] = shared(3 * count);
    std::iota(arrays[index], arrays[index] + count, firsts[index]);
  }
  for (const int index : {0, 1, 2, 0, 0}) {
    const adsmError_t error = addToEach(arrays[index], count, 1);
    if (error == adsmSuccess) ++firsts[index];
    if (std::strstr(adsmGetErrorString(error), "what it writes is incomplete") != nullptr) {
      std::iota(arrays[index], arrays[index] + count, firsts[index]);
    }
    if (index == 1) {
      ASSERT_EQ(arrays[0][count / 2], firsts[0] + count / 2);
    }
  }
  std::memcpy(arrays[1], arrays[0], 4 * count);
  firsts[1] = firsts[0];
  for (std::size_t index = 0; index < arrays.size(); ++index) {
    ASSERT_EQ(countingPrefix(arrays[index], count, firsts[index]), count) << "array " << index;
    adsmFree(arrays[index]);
  }
  adsmSync();
}

// Every FAILURE_STRIDE-th call fails in turn; 1 tries them all.
void failEachCallInTurn(int result) {
  const char* asked = std::getenv("FAILURE_STRIDE");
  const int stride = asked != nullptr ? std::stoi(asked) : 7;
  injected = result;
  inject(failOneCall);
  int call = 1;
  for (; callsLeft <= 0; call += stride) {
    SCOPED_TRACE(call);
    callsLeft = call;
    ASSERT_NO_FATAL_FAILURE(runWhileOneCallFails());
  }
  EXPECT_GT(call, 50);
  EXPECT_OK(adsmSync());
}

TEST(Failures, OfAnyOneDriverCallLoseNothing) {
  if (onRealGpus()) GTEST_SKIP();
  for (const auto& [result, protocol] :
       {std::pair{outOfMemory, "adaptive"}, std::pair{unknownError, "rolling"}}) {
    inProcess(
        withDevices(
            {{"SPLIT", "always"}, {"VIRTUAL_MEMORY", "4M"}, {"PROTOCOL", protocol}, {"BLOCK_SIZE", "256K"}}),
        [result] { failEachCallInTurn(result); });
  }
}

int failEveryLaunch(const char* call) {
  return std::strcmp(call, "cuLaunchKernel") == 0 ? launchFailed : 0;
}

TEST(Failures, OfADeviceKeepWhatTheHostHoldsAndStopAtWhatIsLost) {
  if (onRealGpus()) GTEST_SKIP();
  const auto touchBoth = [](void (*touch)(const Word*)) {
    useVirtualGpus();
    const Word *lost = onDevice(wordsPerMebibyte, 5), *kept = onDevice(1000, 5);
    if (countingPrefix(kept, 1000, 5) != 1000) return;
    inject(failEveryLaunch);
    if (addToEach(shared(), 1, 1) != adsmErrorKernelFailed || countingPrefix(kept, 1000, 5) != 1000) return;
    if (inFork([&] { return static_cast<int>(*kept); }) == 5) touch(lost);
  };
  EXPECT_DEATH(touchBoth([](const Word* words) { _exit(static_cast<int>(*words) - 4); }),
               "whose content is lost");
  EXPECT_DEATH(touchBoth([](const Word* words) { fwrite(words, 1, mebibyte, tmpfile()); }),
               "whose content is lost");
  EXPECT_EXIT(touchBoth([](const Word* words) { _exit(inFork([&] { return static_cast<int>(*words); })); }),
              testing::ExitedWithCode(128 + SIGABRT), "did not inherit");
}

}  // namespace
}  // namespace adsm::test
