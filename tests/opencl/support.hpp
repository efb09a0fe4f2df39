// The tests use only OpenCL's API, on the first platform, so the same program runs on adsm and on PoCL.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#define ASSERT_OK(call) ASSERT_EQ(call, CL_SUCCESS)
#define EXPECT_OK(call) EXPECT_EQ(call, CL_SUCCESS)
// For what the specification leaves open, or PoCL 3.1 gets wrong.
#define ONLY_ON_ADSM() \
  if (!isAdsm) GTEST_SKIP()

using Ints = std::vector<int>;
using Sizes = std::vector<size_t>;

Ints sequence(size_t count, const std::function<int(int)>& value);
inline int itself(int index) {
  return index;
}

struct Local {
  size_t bytes;
};

template <typename Value, typename Query, typename... Names>
Value ask(Query query, Names... names) {
  Value value{};
  EXPECT_OK(query(names..., sizeof(Value), &value, nullptr));  // NOLINT(bugprone-sizeof-expression)
  return value;
}

template <typename Query, typename... Names>
std::string askText(Query query, Names... names) {
  size_t size = 0;
  EXPECT_OK(query(names..., 0, nullptr, &size));
  std::string text(size + 1, '\0');
  EXPECT_OK(query(names..., size, text.data(), nullptr));
  return text.substr(0, text.find('\0'));
}

// What its helpers make is released after the test.
class OpenCl : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  cl_command_queue makeQueue(cl_command_queue_properties properties = 0);
  cl_mem makeBuffer(size_t bytes, cl_mem_flags flags = CL_MEM_READ_WRITE, void* host = nullptr);
  cl_mem makeBuffer(Ints values);
  cl_mem makePart(cl_mem whole, size_t offset, size_t bytes);
  cl_program makeProgram(const std::string& source);
  cl_program build(const std::string& source, const std::string& options = "");
  cl_kernel kernelOf(cl_program program, const char* name = "k");
  cl_kernel makeKernel(const std::string& source, const std::string& options = "") {
    return kernelOf(build(source, options));
  }
  cl_event makeGate();
  cl_event* newEvent();  // a place for a command's event

  std::string logOf(cl_program program) {
    return askText(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
  }
  static cl_int statusOf(cl_event event) {
    return ask<cl_int>(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
  }
  Ints read(cl_mem buffer, cl_command_queue through = nullptr);

  template <typename... Values>
  static cl_kernel with(cl_kernel kernel, const Values&... values) {
    cl_uint index = 0;
    (set(kernel, index++, values), ...);
    return kernel;
  }
  cl_int run(cl_kernel kernel, const Sizes& global, const Sizes& local = {}, const Sizes& offset = {});

  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
  bool isAdsm = false;
  cl_int status = CL_SUCCESS;

 private:
  template <typename Value>
  static void set(cl_kernel kernel, cl_uint index, const Value& value) {
    EXPECT_OK(clSetKernelArg(kernel, index, sizeof(Value), &value));  // NOLINT(bugprone-sizeof-expression)
  }
  static void set(cl_kernel kernel, cl_uint index, const Local& local) {
    EXPECT_OK(clSetKernelArg(kernel, index, local.bytes, nullptr));
  }
  template <typename Handle>
  Handle keep(Handle handle, cl_int (*release)(Handle));

  std::vector<std::function<void()>> releases_;
};

// values[i] = 2 * values[i] + term
inline constexpr const char* doubleAndAdd =
    "kernel void k(global int* values, int term) { size_t i = get_global_id(0); values[i] = 2 * values[i] + "
    "term; }";
