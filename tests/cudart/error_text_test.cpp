#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <string>

#include "os/library.hpp"

namespace {

// NVIDIA's library gives these texts with no driver or GPU.
TEST(ErrorTexts, AreNvidiasOrTheCodesName) {
  std::string failure;
  const auto nvidia = adsm::os::Library::open(NVIDIA_CUDART, failure);
  ASSERT_TRUE(nvidia) << failure;
  const auto nameOf = nvidia->find<decltype(&cudaGetErrorName)>("cudaGetErrorName");
  const auto meaningOf = nvidia->find<decltype(&cudaGetErrorString)>("cudaGetErrorString");
  ASSERT_NE(nameOf, &cudaGetErrorName);
  for (int number = 0; number <= cudaErrorUnknown; ++number) {
    const auto code = static_cast<cudaError_t>(number);
    const std::string meaning = cudaGetErrorString(code);
    EXPECT_STREQ(cudaGetErrorName(code), nameOf(code));
    EXPECT_TRUE(meaning == meaningOf(code) || meaning == nameOf(code)) << number << ": " << meaning;
  }
  EXPECT_STREQ(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory");
}

}  // namespace
