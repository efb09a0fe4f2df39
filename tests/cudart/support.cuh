// What the tests of the CUDA front end share.
#pragma once

#include <adsm/adsm.h>
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>
#include <numeric>
#include <vector>

#define EXPECT_CUDA(call) EXPECT_EQ(call, cudaSuccess)
#define ASSERT_CUDA(call) ASSERT_EQ(call, cudaSuccess)
// The call fails with `code`, which also becomes the last error.
#define EXPECT_CUDA_ERROR(call, code) \
  EXPECT_EQ(call, code);              \
  EXPECT_EQ(cudaGetLastError(), code)

constexpr int threads = 128, blocks = 37, count = threads * blocks;
constexpr std::size_t bytes = count * sizeof(int);

using Values = std::vector<int>;

// Each file has its own, since its flags choose which default stream they use.
namespace {

__global__ void multiplyAdd(int* values, int factor, int addend) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  values[index] = values[index] * factor + addend;
}

// index * factor + addend, for each index.
inline Values ramp(int factor = 1, int addend = 0, int size = count) {
  Values values(size);
  for (int index = 0; index < size; ++index) values[index] = index * factor + addend;
  return values;
}

inline Values download(const void* source, int size = count) {
  Values values(size, -1);
  EXPECT_CUDA(cudaMemcpy(values.data(), source, size * sizeof(int), cudaMemcpyDefault));
  return values;
}

// Device or managed memory that starts as ramp().
class Ramp {
 public:
  explicit Ramp(cudaMemoryType type = cudaMemoryTypeDevice) {
    EXPECT_CUDA(type == cudaMemoryTypeDevice ? cudaMalloc(&values_, bytes)
                                             : cudaMallocManaged(&values_, bytes));
    EXPECT_CUDA(cudaMemcpy(values_, ramp().data(), bytes, cudaMemcpyHostToDevice));
  }
  ~Ramp() { EXPECT_CUDA(cudaFree(values_)); }
  Ramp(const Ramp&) = delete;
  Ramp& operator=(const Ramp&) = delete;
  operator int*() const { return values_; }

 private:
  int* values_ = nullptr;
};

class Stream {
 public:
  explicit Stream(unsigned flags = cudaStreamDefault) {
    EXPECT_CUDA(cudaStreamCreateWithFlags(&stream_, flags));
  }
  ~Stream() { EXPECT_CUDA(cudaStreamDestroy(stream_)); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  operator cudaStream_t() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

class Event {
 public:
  explicit Event(unsigned flags = cudaEventDefault) { EXPECT_CUDA(cudaEventCreateWithFlags(&event_, flags)); }
  ~Event() { EXPECT_CUDA(cudaEventDestroy(event_)); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  operator cudaEvent_t() const { return event_; }

 private:
  cudaEvent_t event_ = nullptr;
};

inline adsmStats currentStats() {
  adsmStats stats{sizeof stats};
  EXPECT_EQ(adsmGetStats(&stats), adsmSuccess);
  return stats;
}

// GoogleTest prints no failures in a death test's process.
[[noreturn]] inline void exitWithFailures() {
  const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int part = 0; part < result.total_part_count(); ++part) std::cerr << result.GetTestPartResult(part);
  std::exit(result.Failed());
}

}  // namespace

// Runs `body` in a new process, whose expectations must hold and whose standard error must match `pattern`.
#define EXPECT_IN_NEW_PROCESS(body, pattern)      \
  GTEST_FLAG_SET(death_test_style, "threadsafe"); \
  EXPECT_EXIT((body, exitWithFailures()), testing::ExitedWithCode(0), pattern)
