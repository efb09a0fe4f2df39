// None of this starts the runtime: the loader asks it of every driver, in every OpenCL program.
#include "libadsm/opencl/compiler/compiler.hpp"
#include "libadsm/opencl/context.hpp"

using namespace adsm::opencl;

namespace {

void requirePlatform(cl_platform_id platform) {
  require(platform == nullptr || platform == thePlatform(), CL_INVALID_PLATFORM);
}

template <typename Handle>
void listOne(Handle handle, cl_uint capacity, Handle* list, cl_uint* count) {
  require(list != nullptr ? capacity != 0 : count != nullptr);
  if (list != nullptr) *list = handle;
  if (count != nullptr) *count = 1;
}

}  // namespace

namespace adsm::opencl {

cl_platform_id thePlatform() {
  static Dispatchable platform;
  return reinterpret_cast<cl_platform_id>(&platform);
}

cl_device_id theDevice() {
  static Dispatchable device;
  return reinterpret_cast<cl_device_id>(&device);
}

void requireDevices(cl_uint count, const cl_device_id* devices) {
  require((count == 0) == (devices == nullptr));
  for (cl_device_id device : std::span(devices, count)) requireDevice(device);
}

void requireDeviceType(cl_device_type type) {
  constexpr cl_device_type ours = CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_GPU;
  constexpr cl_device_type known =
      ours | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;
  require(type == CL_DEVICE_TYPE_ALL || (type != 0 && (type & ~known) == 0), CL_INVALID_DEVICE_TYPE);
  require((type & ours) != 0, CL_DEVICE_NOT_FOUND);
}

void answerExtensions(const Answer& answer, bool withVersions) {
  std::string names = "cl_khr_icd";
  std::vector<cl_name_version> versions{{CL_MAKE_VERSION(1, 0, 0), "cl_khr_icd"}};
  for (const std::string_view name : languageExtensions) {
    (names += ' ') += name;
    name.copy(versions.emplace_back(cl_name_version{CL_MAKE_VERSION(1, 0, 0)}).name, name.size());
  }
  withVersions ? answer.list<cl_name_version>(versions) : answer.text(names);
}

}  // namespace adsm::opencl

cl_int clGetPlatformIDs(cl_uint capacity, cl_platform_id* platforms, cl_uint* count) {
  return call([&] { listOne(thePlatform(), capacity, platforms, count); });
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t capacity, void* value,
                         size_t* size) {
  return call([&] {
    requirePlatform(platform);
    const Answer answer{capacity, value, size};
    switch (name) {
      case CL_PLATFORM_PROFILE: return answer.text("FULL_PROFILE");
      case CL_PLATFORM_VERSION: return answer.text(versionText);
      case CL_PLATFORM_NUMERIC_VERSION: return answer.as<cl_version>(CL_MAKE_VERSION(3, 0, 0));
      case CL_PLATFORM_NAME:
      case CL_PLATFORM_VENDOR: return answer.text("adsm");
      case CL_PLATFORM_ICD_SUFFIX_KHR: return answer.text("ADSM");
      case CL_PLATFORM_EXTENSIONS: return answerExtensions(answer, false);
      case CL_PLATFORM_EXTENSIONS_WITH_VERSION: return answerExtensions(answer, true);
      case CL_PLATFORM_HOST_TIMER_RESOLUTION: return answer.as<cl_ulong>(0);
      default: throw Failure{CL_INVALID_VALUE};
    }
  });
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint capacity, cl_device_id* devices,
                      cl_uint* count) {
  return call([&] {
    requirePlatform(platform);
    if (count != nullptr) *count = 0;
    requireDeviceType(type);
    listOne(theDevice(), capacity, devices, count);
  });
}

cl_int clRetainDevice(cl_device_id device) {
  return call([&] { requireDevice(device); });
}

cl_int clReleaseDevice(cl_device_id device) {
  return clRetainDevice(device);
}

cl_int clUnloadCompiler() {
  return CL_SUCCESS;
}

cl_int clUnloadPlatformCompiler(cl_platform_id platform) {
  return platform == thePlatform() ? CL_SUCCESS : CL_INVALID_PLATFORM;
}
