#include "tests/opencl/support.hpp"

Ints sequence(size_t count, const std::function<int(int)>& value) {
  Ints values(count);
  for (size_t index = 0; index < count; ++index) values[index] = value(static_cast<int>(index));
  return values;
}

template <typename Handle>
Handle OpenCl::keep(Handle handle, cl_int (*release)(Handle)) {
  EXPECT_OK(status);
  if (handle != nullptr) releases_.emplace_back([=] { EXPECT_OK(release(handle)); });
  return handle;
}

void OpenCl::SetUp() {
  ASSERT_OK(clGetPlatformIDs(1, &platform, nullptr));
  const std::string name = askText(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
  isAdsm = name == "adsm";
  if (const char* expected = std::getenv("EXPECTED_PLATFORM")) {
    ASSERT_EQ(name, expected);
  }
  ASSERT_OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
  context = keep(clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status), clReleaseContext);
  queue = makeQueue();
}

void OpenCl::TearDown() {
  for (; !releases_.empty(); releases_.pop_back()) releases_.back()();
}

cl_command_queue OpenCl::makeQueue(cl_command_queue_properties properties) {
  return keep(clCreateCommandQueue(context, device, properties, &status), clReleaseCommandQueue);
}

cl_mem OpenCl::makeBuffer(size_t bytes, cl_mem_flags flags, void* host) {
  return keep(clCreateBuffer(context, flags, bytes, host, &status), clReleaseMemObject);
}

cl_mem OpenCl::makeBuffer(Ints values) {
  return makeBuffer(values.size() * sizeof(int), CL_MEM_COPY_HOST_PTR, values.data());
}

cl_mem OpenCl::makePart(cl_mem whole, size_t offset, size_t bytes) {
  const cl_buffer_region region{offset, bytes};
  return keep(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status),
              clReleaseMemObject);
}

cl_program OpenCl::makeProgram(const std::string& source) {
  const char* text = source.c_str();
  return keep(clCreateProgramWithSource(context, 1, &text, nullptr, &status), clReleaseProgram);
}

cl_program OpenCl::build(const std::string& source, const std::string& options) {
  cl_program program = makeProgram(source);
  EXPECT_OK(clBuildProgram(program, 0, nullptr, options.c_str(), nullptr, nullptr)) << logOf(program);
  return program;
}

cl_kernel OpenCl::kernelOf(cl_program program, const char* name) {
  return keep(clCreateKernel(program, name, &status), clReleaseKernel);
}

cl_event OpenCl::makeGate() {
  return keep(clCreateUserEvent(context, &status), clReleaseEvent);
}

cl_event* OpenCl::newEvent() {
  const auto event = std::make_shared<cl_event>();
  releases_.emplace_back([=] { EXPECT_OK(clReleaseEvent(*event)); });
  return event.get();
}

Ints OpenCl::read(cl_mem buffer, cl_command_queue through) {
  const auto bytes = ask<size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE);
  Ints values(bytes / sizeof(int));
  EXPECT_OK(clEnqueueReadBuffer(through != nullptr ? through : queue, buffer, CL_TRUE, 0, bytes,
                                values.data(), 0, nullptr, nullptr));
  return values;
}

cl_int OpenCl::run(cl_kernel kernel, const Sizes& global, const Sizes& local, const Sizes& offset) {
  return clEnqueueNDRangeKernel(queue, kernel, global.size(), offset.empty() ? nullptr : offset.data(),
                                global.data(), local.empty() ? nullptr : local.data(), 0, nullptr, nullptr);
}
