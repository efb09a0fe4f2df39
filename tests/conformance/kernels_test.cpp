#include <algorithm>

#include "tests/conformance/support.hpp"

namespace adsm::test {
namespace {

int attributeOf(CUfunction function, CUfunction_attribute name) {
  int value = 0;
  ok(cu().FuncGetAttribute(&value, name, function));
  return value;
}

TEST(Modules, LoadFromText) {
  CUmodule module = load(R"(
    .version 8.0
    .target sm_75
    .address_size 64
    .visible .entry answer(.param .u64 to) {
      .reg .b64 %rd<1>;
      .reg .b32 %r<1>;
      ld.param.u64 %rd0, [to];
      mov.u32 %r0, 42;
      st.u32 [%rd0], %r0;
      ret;
    })");
  CUdeviceptr result = upload({0});
  ok(launch(kernelIn(module, "answer"), {}, result));
  EXPECT_EQ(download(result, 1), Words{42});
  CUfunction function = nullptr;
  EXPECT_EQ(cu().ModuleGetFunction(&function, module, "question"), CUDA_ERROR_NOT_FOUND);
  EXPECT_EQ(cu().ModuleGetGlobal(&result, nullptr, module, "question"), CUDA_ERROR_NOT_FOUND);
  EXPECT_EQ(cu().ModuleUnload(module), CUDA_SUCCESS);
}

TEST(Modules, OfBadPtxAreRefusedWithALog) {
  char log[1024] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
  CUmodule module = nullptr;
  EXPECT_EQ(cu().ModuleLoadDataEx(&module, ".version 8.0\n.target sm_75\n.address_size 64\n.entry broken( {",
                                  2, options, values),
            CUDA_ERROR_INVALID_PTX);
  EXPECT_STRNE(log, "");
  EXPECT_EQ(cu().CtxSynchronize(), CUDA_SUCCESS);
}

TEST(Modules, WithOnlyAnotherArchitecturesCodeAreRefused) {
  if (attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) == 8)
    GTEST_SKIP() << "the code is for this GPU";
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUresult result = cu().ModuleLoadDataEx(&module, foreignFatBinary, 0, nullptr, nullptr);
  if (result == CUDA_SUCCESS)
    result = cu().ModuleGetFunction(&function, module, "nothing");  // loading is lazy
  EXPECT_EQ(result, CUDA_ERROR_NO_BINARY_FOR_GPU);
}

TEST(Modules, EachOwnTheirInitialisedVariables) {
  CUmodule changed = load(kernelsFatBinary), fresh = load(kernelsFatBinary);
  CUdeviceptr table = 0, counter = 0;
  std::size_t bytes = 0;
  ok(cu().ModuleGetGlobal(&table, &bytes, changed, "table"));
  ok(cu().ModuleGetGlobal(&counter, nullptr, changed, "counter"));
  EXPECT_EQ(bytes, 16U);
  EXPECT_EQ(download(table, 4), (Words{10, 20, 30, 40}));
  write(table, sequence(4, 100).data(), 16);
  const CUdeviceptr results = upload({0, 0});
  ok(launch(kernelIn(changed, "useVariables"), {}, results));
  ok(launch(kernelIn(fresh, "useVariables"), {}, results + 4));
  EXPECT_EQ(download(results, 2), (Words{7 + 102, 7 + 30}));
  EXPECT_EQ(download(counter, 1), Words{7 + 102});
}

TEST(Launches, RunEveryThreadOfThreeDimensions) {
  Words expected;
  for (unsigned block = 0; block < 2 * 3 * 2; ++block) {
    for (unsigned thread = 0; thread < 5 * 3 * 4; ++thread) {
      expected.push_back(block / 6 * 100000 + block / 2 % 3 * 10000 + block % 2 * 1000 + thread / 15 * 100 +
                         thread / 5 % 3 * 10 + thread % 5);
    }
  }
  CUdeviceptr result = allocate(expected.size() * 4);
  void* arguments[] = {&result};
  ok(cu().LaunchKernel(kernel("coordinates"), 2, 3, 2, 5, 3, 4, 0, nullptr, arguments, nullptr));
  EXPECT_EQ(download(result, expected.size()), expected);
}

TEST(Launches, CopyTheirArgumentsInEitherForm) {
  struct {
    char first = 1;
    struct {
      short small = 20;
      CUdeviceptr to = upload({0});
    } mixed;
    unsigned last = 300;
  } packed;
  CUfunction function = kernel("mixedArguments");
  std::size_t offset = 0, size = 0;
  ok(cu().FuncGetParamInfo(function, 1, &offset, &size));
  EXPECT_EQ(offset, 8U);
  EXPECT_EQ(size, 16U);
  ok(cu().FuncGetParamInfo(function, 2, &offset, &size));
  size += offset;

  void* arguments[] = {&packed.first, &packed.mixed, &packed.last};
  ok(cu().LaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  packed.last = 400;
  EXPECT_EQ(download(packed.mixed.to, 1), Words{321});

  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  ok(cu().LaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  packed.last = 500;
  EXPECT_EQ(download(packed.mixed.to, 1), Words{421});
}

TEST(Launches, OfABadShapeAreRefusedAndNotSticky) {
  CUfunction function = kernel("increment");
  CUdeviceptr count = upload({0});
  void* arguments[] = {&count};
  EXPECT_EQ(launch(function, {0, 1}, count), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch(function, {1, 1025}, count), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cu().LaunchKernel(function, 1, 65536, 1, 1, 1, 1, 0, nullptr, arguments, nullptr),
            CUDA_ERROR_INVALID_VALUE);
  EXPECT_NE(launch(kernel("reverse"), {1, 128, nullptr, 256}, count, 64), CUDA_SUCCESS);
  ok(launch(function, {3, 1024}, count));
  EXPECT_EQ(download(count, 1), Words{3 * 1024});
}

TEST(Launches, GetMuchSharedMemoryOnlyByAsking) {
  CUfunction function = kernelIn(load(kernelsFatBinary), "reverse");
  EXPECT_EQ(attributeOf(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES), 256);
  EXPECT_EQ(attributeOf(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), 64);
  EXPECT_EQ(attributeOf(function, CU_FUNC_ATTRIBUTE_PTX_VERSION), 75);
  constexpr unsigned bytes = 60 << 10;
  Words words = sequence(64);
  const CUdeviceptr data = upload(words);
  EXPECT_EQ(launch(function, {1, 64, nullptr, bytes}, data, bytes / 4), CUDA_ERROR_INVALID_VALUE);
  ok(cu().FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes));
  ok(launch(function, {1, 64, nullptr, bytes}, data, bytes / 4));
  std::ranges::reverse(words);
  EXPECT_EQ(download(data, 64), words);
}

TEST(Launches, CooperateUpToTheDevicesOccupancy) {
  CUfunction function = kernel("rotateBlocks");
  int occupancy = 0;
  ok(cu().OccupancyMaxActiveBlocksPerMultiprocessor(&occupancy, function, 64, 0));
  const unsigned blocks = occupancy * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  CUdeviceptr result = allocate(4 * (blocks + 1)), scratch = upload(Words(blocks + 1, 9999));
  void* arguments[] = {&result, &scratch};
  EXPECT_EQ(cu().LaunchCooperativeKernel(function, blocks + 1, 1, 1, 64, 1, 1, 0, nullptr, arguments),
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  ok(cu().LaunchCooperativeKernel(function, blocks, 1, 1, 64, 1, 1, 0, nullptr, arguments));
  Words expected = sequence(blocks, 1);
  expected.back() = 0;
  EXPECT_EQ(download(result, blocks), expected);
}

}  // namespace
}  // namespace adsm::test
