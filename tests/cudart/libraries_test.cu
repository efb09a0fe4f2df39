// What is built on the runtime API: Thrust, CUB and adsm.hpp.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>

#include <adsm/adsm.hpp>
#include <algorithm>
#include <cstdint>
#include <cub/device/device_scan.cuh>
#include <random>

#include "tests/cudart/support.cuh"

namespace {

TEST(Thrust, SortsAndReducesAsTheStandardLibraryDoes) {
  Values values(20000);
  std::minstd_rand random(1);
  for (int& value : values) value = static_cast<int>(random() % 100000) - 50000;
  thrust::device_vector<int> device(values.begin(), values.end());
  thrust::sort(device.begin(), device.end());
  EXPECT_EQ(thrust::reduce(device.begin(), device.end()), std::accumulate(values.begin(), values.end(), 0));
  std::sort(values.begin(), values.end());
  EXPECT_EQ(download(device.data().get(), values.size()), values);
}

TEST(Cub, ScansAsTheStandardLibraryDoes) {
  const Ramp input, output, scratch;
  std::size_t scratchBytes = bytes;
  EXPECT_CUDA(cub::DeviceScan::InclusiveSum(scratch + 0, scratchBytes, input + 0, output + 0, count));
  Values expected = ramp();
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  EXPECT_EQ(download(output), expected);
}

TEST(CppApi, ContainersHoldMemoryThatKernelsUse) {
  const Values initial = ramp();
  adsm::Vector<int> vector(initial.begin(), initial.end());
  std::pmr::vector<int> polymorphic(initial.begin(), initial.end(), adsm::memoryResource());
  // Arguments of other sizes than the parameters must be converted, not reinterpreted.
  adsm::launch(multiplyAdd, {blocks, threads}, vector.data(), short{-2}, 1.0);
  adsm::launch(multiplyAdd, {dim3(blocks), {threads, 1}, 0, nullptr}, polymorphic.data(), 3, 0);
  vector.push_back(0);
  EXPECT_EQ(Values(vector.begin(), vector.end() - 1), ramp(-2, 1));
  EXPECT_EQ(Values(polymorphic.begin(), polymorphic.end()), ramp(3));
}

TEST(CppApi, AllocationsAreAlignedOrThrow) {
  struct alignas(1024) Wide {
    char byte;
  };
  const adsm::Vector<char> before(1);
  const adsm::Vector<Wide> wide(3);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(wide.data()) % alignof(Wide), 0);
  EXPECT_THROW(adsm::Allocator<int>().allocate(SIZE_MAX / 2), std::bad_array_new_length);
  EXPECT_THROW(adsm::Allocator<char>().allocate(SIZE_MAX / 2), std::bad_alloc);
  EXPECT_TRUE(adsm::MemoryResource().is_equal(*adsm::memoryResource()));
  EXPECT_FALSE(adsm::memoryResource()->is_equal(*std::pmr::new_delete_resource()));
}

TEST(CppApi, ABadLaunchThrowsItsCause) {
  try {
    adsm::launch(multiplyAdd, {1, 2048}, nullptr, 0, 0);
    ADD_FAILURE() << "the launch succeeded";
  } catch (const adsm::Exception& exception) {
    EXPECT_EQ(exception.code(), adsmErrorInvalidLaunch);
    EXPECT_NE(std::string(exception.what()).find("1024"), std::string::npos) << exception.what();
  }
}

struct Launcher {
  template <typename... Arguments>
  auto operator()(Arguments... arguments) const
      -> decltype(adsm::launch(std::declval<void (*)(int*, int)>(), {1, 1}, arguments...));
};
static_assert(std::is_invocable_v<Launcher, int*, int>);
static_assert(!std::is_invocable_v<Launcher, float*, int>);
static_assert(!std::is_invocable_v<Launcher, const int*, int>);
static_assert(!std::is_invocable_v<Launcher, int*>);
static_assert(!std::is_invocable_v<Launcher, int*, int, int>);

}  // namespace
