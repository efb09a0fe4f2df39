#include "tests/opencl/support.hpp"

// After support.hpp, which chooses the version.
#include <CL/cl_icd.h>

namespace {

using Errors = OpenCl;

#define EXPECT_NOT_MADE(call, code) EXPECT_EQ(((call) == nullptr ? status : CL_SUCCESS), code)

TEST_F(Errors, BadBuffersAreRefused) {
  int host[64] = {};
  EXPECT_NOT_MADE(clCreateBuffer(context, 0, 0, nullptr, &status), CL_INVALID_BUFFER_SIZE);
  EXPECT_NOT_MADE(clCreateBuffer(context, 0, SIZE_MAX, nullptr, &status), CL_INVALID_BUFFER_SIZE);
  EXPECT_NOT_MADE(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4, nullptr, &status), CL_INVALID_HOST_PTR);
  EXPECT_NOT_MADE(clCreateBuffer(context, 0, 4, host, &status), CL_INVALID_HOST_PTR);
  EXPECT_NOT_MADE(clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_READ_WRITE, 4, nullptr, &status),
                  CL_INVALID_VALUE);
  EXPECT_NOT_MADE(clCreateBuffer(context, CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, 4, host, &status),
                  CL_INVALID_VALUE);

  cl_mem whole = makeBuffer(4096, CL_MEM_READ_ONLY | CL_MEM_HOST_READ_ONLY), part = makePart(whole, 1024, 8);
  const auto cut = [&](cl_mem from, cl_mem_flags flags, cl_buffer_region region) {
    return clCreateSubBuffer(from, flags, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
  };
  EXPECT_NOT_MADE(cut(whole, 0, {4, 4}), CL_MISALIGNED_SUB_BUFFER_OFFSET);
  EXPECT_NOT_MADE(cut(whole, 0, {1024, 4096}), CL_INVALID_VALUE);
  EXPECT_NOT_MADE(cut(whole, 0, {0, 0}), CL_INVALID_BUFFER_SIZE);
  EXPECT_NOT_MADE(cut(whole, CL_MEM_READ_WRITE, {0, 4}), CL_INVALID_VALUE);
  EXPECT_NOT_MADE(cut(part, 0, {0, 4}), CL_INVALID_MEM_OBJECT);
  EXPECT_EQ(clEnqueueWriteBuffer(queue, part, CL_TRUE, 0, 4, host, 0, nullptr, nullptr),
            CL_INVALID_OPERATION);
  EXPECT_EQ(clSVMAlloc(context, 0, 0, 0), nullptr);
  EXPECT_EQ(clSVMAlloc(context, 0, 64, 3), nullptr);
}

TEST_F(Errors, BadTransfersAreRefused) {
  cl_mem buffer = makeBuffer(256);
  int host[64] = {};
  EXPECT_OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 256, 0, host, 0, nullptr, nullptr));
  EXPECT_EQ(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 4, 256, host, 0, nullptr, nullptr), CL_INVALID_VALUE);
  EXPECT_EQ(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, nullptr, 0, nullptr, nullptr),
            CL_INVALID_VALUE);
  EXPECT_EQ(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, host, 1, nullptr, nullptr),
            CL_INVALID_EVENT_WAIT_LIST);
  EXPECT_EQ(clEnqueueCopyBuffer(queue, buffer, buffer, 0, 4, 8, 0, nullptr, nullptr), CL_MEM_COPY_OVERLAP);
  EXPECT_EQ(clEnqueueFillBuffer(queue, buffer, host, 3, 0, 9, 0, nullptr, nullptr), CL_INVALID_VALUE);
  EXPECT_EQ(clEnqueueFillBuffer(queue, buffer, host, 4, 2, 8, 0, nullptr, nullptr), CL_INVALID_VALUE);
  EXPECT_EQ(clEnqueueUnmapMemObject(queue, buffer, host, 0, nullptr, nullptr), CL_INVALID_VALUE);
  EXPECT_NOT_MADE(
      clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 1, 256, 0, nullptr, nullptr, &status),
      CL_INVALID_VALUE);
  EXPECT_EQ(clGetMemObjectInfo(buffer, CL_MEM_SIZE, 1, host, nullptr), CL_INVALID_VALUE);

  cl_context other = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_mem foreign = clCreateBuffer(other, 0, 4, nullptr, nullptr);
  EXPECT_EQ(clEnqueueReadBuffer(queue, foreign, CL_TRUE, 0, 4, host, 0, nullptr, nullptr),
            CL_INVALID_CONTEXT);
  clReleaseMemObject(foreign);
  clReleaseContext(other);

  if (!isAdsm) return;
  const size_t zero[3] = {}, huge[] = {4, SIZE_MAX / 4 + 2, 1};
  EXPECT_EQ(clEnqueueReadBuffer(queue, buffer, CL_TRUE, SIZE_MAX, 2, host, 0, nullptr, nullptr),
            CL_INVALID_VALUE);
  EXPECT_EQ(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, zero, zero, huge, 0, 0, 0, 0, host, 0, nullptr,
                                    nullptr),
            CL_INVALID_VALUE);
}

TEST_F(Errors, BadLaunchesAreRefused) {
  cl_program program =
      build("kernel void k(global int* out, int n, local int* l) { l[0] = n; out[0] = l[n & 1]; }");
  EXPECT_NOT_MADE(clCreateKernel(program, "none", &status), CL_INVALID_KERNEL_NAME);
  cl_kernel kernel = kernelOf(program);
  cl_mem buffer = makeBuffer(4);
  const cl_long wide = 0;
  EXPECT_EQ(run(with(kernel, buffer, 0), {1}), CL_INVALID_KERNEL_ARGS);
  EXPECT_EQ(clSetKernelArg(kernel, 3, 4, &wide), CL_INVALID_ARG_INDEX);
  EXPECT_EQ(clSetKernelArg(kernel, 0, 4, &wide), CL_INVALID_ARG_SIZE);
  EXPECT_EQ(clSetKernelArg(kernel, 1, 8, &wide), CL_INVALID_ARG_SIZE);
  EXPECT_EQ(clSetKernelArg(kernel, 1, 4, nullptr), CL_INVALID_ARG_VALUE);
  EXPECT_EQ(clSetKernelArg(kernel, 2, 8, &wide), CL_INVALID_ARG_VALUE);
  EXPECT_EQ(clSetKernelArg(kernel, 2, 0, nullptr), CL_INVALID_ARG_SIZE);
  with(kernel, buffer, 0, Local{8});
  EXPECT_EQ(run(kernel, {}), CL_INVALID_WORK_DIMENSION);
  EXPECT_EQ(run(kernel, {1, 1, 1, 1}), CL_INVALID_WORK_DIMENSION);
  EXPECT_EQ(run(kernel, {10}, {3}), CL_INVALID_WORK_GROUP_SIZE);
  EXPECT_EQ(run(kernel, {128, 128}, {128, 128}), CL_INVALID_WORK_GROUP_SIZE);
  EXPECT_EQ(run(kernel, {1 << 20}, {1 << 20}), CL_INVALID_WORK_GROUP_SIZE);

  if (!isAdsm) return;
  EXPECT_EQ(run(kernel, {1, 1, 128}, {1, 1, 128}), CL_INVALID_WORK_ITEM_SIZE);
  EXPECT_EQ(run(kernel, {SIZE_MAX, 2}), CL_INVALID_GLOBAL_WORK_SIZE);
  EXPECT_EQ(run(kernel, {8}, {0}), CL_INVALID_WORK_GROUP_SIZE);
  EXPECT_EQ(run(kernel, {8}, {}, {SIZE_MAX - 3}), CL_INVALID_GLOBAL_OFFSET);
  EXPECT_EQ(clSetKernelArgSVMPointer(kernel, 0, &wide), CL_INVALID_ARG_VALUE);
  EXPECT_EQ(run(with(kernel, buffer, 0, Local{SIZE_MAX}), {1}), CL_OUT_OF_RESOURCES);
  EXPECT_OK(run(
      with(kernel, buffer, 0, Local{ask<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_LOCAL_MEM_SIZE)}), {1}));
  cl_mem brief = clCreateBuffer(context, 0, 4, nullptr, nullptr);
  with(kernel, brief);
  clReleaseMemObject(brief);
  EXPECT_EQ(run(kernel, {1}), CL_INVALID_KERNEL_ARGS);
}

TEST_F(Errors, StaleAndMistypedHandlesAreRefused) {
  ONLY_ON_ADSM();
  cl_mem stale = clCreateBuffer(context, 0, 4, nullptr, nullptr), live = makeBuffer(4);
  ASSERT_OK(clRetainMemObject(stale));
  EXPECT_EQ(ask<cl_uint>(clGetMemObjectInfo, stale, CL_MEM_REFERENCE_COUNT), 2);
  ASSERT_OK(clReleaseMemObject(stale));
  ASSERT_OK(clReleaseMemObject(stale));
  for (int count = 0; count < 100; ++count) makeBuffer(4);
  EXPECT_EQ(clReleaseMemObject(stale), CL_INVALID_MEM_OBJECT);
  EXPECT_EQ(clRetainMemObject(stale), CL_INVALID_MEM_OBJECT);
  EXPECT_EQ(clFinish(reinterpret_cast<cl_command_queue>(live)), CL_INVALID_COMMAND_QUEUE);
  EXPECT_EQ(clReleaseKernel(reinterpret_cast<cl_kernel>(device)), CL_INVALID_KERNEL);

  cl_kernel kernel = makeKernel(doubleAndAdd);
  for (void* handle : std::initializer_list<void*>{stale, context, &status, reinterpret_cast<void*>(8)}) {
    auto* event = static_cast<cl_event>(handle);
    EXPECT_EQ(clSetKernelArg(kernel, 0, sizeof handle, &handle), CL_INVALID_MEM_OBJECT);
    EXPECT_EQ(clEnqueueMarkerWithWaitList(queue, 1, &event, nullptr), CL_INVALID_EVENT_WAIT_LIST);
    EXPECT_EQ(clEnqueueCopyBuffer(queue, live, static_cast<cl_mem>(handle), 0, 0, 4, 0, nullptr, nullptr),
              CL_INVALID_MEM_OBJECT);
    EXPECT_NOT_MADE(clCreateCommandQueue(context, static_cast<cl_device_id>(handle), 0, &status),
                    CL_INVALID_DEVICE);
  }
}

// The ABI lets a call have more arguments than its function, and none of OpenCL's is a real.
TEST_F(Errors, EveryEntryOfTheTableSurvivesEveryHandleAndNulls) {
  ONLY_ON_ADSM();
  using Word = std::uintptr_t;
  using Entry = Word (*)(void*, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);
  const auto* table = *reinterpret_cast<const cl_icd_dispatch* const*>(platform);
  const auto* entries = reinterpret_cast<const Entry*>(table);
  cl_program program = build(doubleAndAdd);
  cl_kernel kernel = kernelOf(program);
  cl_mem buffer = makeBuffer(4);
  cl_event event = makeGate();
  for (size_t index = 0; index < sizeof *table / sizeof(Entry); ++index) {
    ASSERT_NE(entries[index], nullptr) << index;
    for (void* handle : std::initializer_list<void*>{nullptr, platform, device, context, queue, program,
                                                     kernel, buffer, event})
      entries[index](handle, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
  }
  EXPECT_OK(clFinish(queue));
}

TEST_F(Errors, WhatTheDeviceLacksIsRefused) {
  ONLY_ON_ADSM();
  EXPECT_EQ(ask<cl_bool>(clGetDeviceInfo, device, CL_DEVICE_IMAGE_SUPPORT), CL_FALSE);
  const cl_image_format format{CL_R, CL_FLOAT};
  const cl_image_desc shape{.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 4, .image_height = 4};
  EXPECT_NOT_MADE(clCreateImage(context, 0, &format, &shape, nullptr, &status), CL_INVALID_OPERATION);
  EXPECT_NOT_MADE(clCreateSampler(context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, &status),
                  CL_INVALID_OPERATION);
  EXPECT_NOT_MADE(clCreateProgramWithIL(context, &shape, 4, &status), CL_INVALID_OPERATION);
  EXPECT_EQ(clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, 4, 0), nullptr);
  cl_uint found = 1;
  EXPECT_EQ(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 0, nullptr, &found), CL_DEVICE_NOT_FOUND);
  EXPECT_EQ(clGetDeviceInfo(device, 0x9999, 0, nullptr, nullptr), CL_INVALID_VALUE);
}

}  // namespace
