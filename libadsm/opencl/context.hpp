// The one platform, its one device, and contexts. All contexts share the one runtime.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "libadsm/opencl/answer.hpp"
#include "libadsm/opencl/object.hpp"

namespace adsm::opencl {

cl_platform_id thePlatform();
cl_device_id theDevice();

inline void requireDevice(cl_device_id device) {
  require(device == theDevice(), CL_INVALID_DEVICE);
}
// A list that may be left out.
void requireDevices(cl_uint count, const cl_device_id* devices);
// Fails unless the device is of that type.
void requireDeviceType(cl_device_type type);

// The platform's and the device's.
void answerExtensions(const Answer& answer, bool withVersions);
inline constexpr const char* versionText = "OpenCL 3.0 adsm " ADSM_VERSION;

// CUDA's limits, which every GPU has.
inline constexpr std::size_t largestGroup = 1024;
inline constexpr std::array<std::size_t, 3> largestGroupExtent{1024, 1024, 64};
inline constexpr std::size_t warpSize = 32;
inline constexpr std::size_t localMemoryBytes = 48 << 10;
inline constexpr std::size_t bufferAlignment = 128;  // of a sub-buffer's start: the size of the widest type

inline constexpr cl_command_queue_properties queueProperties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

std::uint64_t deviceMemoryBytes();  // of all GPUs together

struct Context : Handled<Context, cl_context, CL_INVALID_CONTEXT> {
  ~Context() override;

  std::vector<cl_context_properties> properties;
};

// Gives the cause of a failure to standard error and to the contexts' callbacks, unless it was the last one
// too.
void report(const std::string& message);

}  // namespace adsm::opencl
