// The one device that the program sees: the first GPU's kind, with the size of all of them.
#include <fmt/format.h>

#include <cstring>

#include "libadsm/cudart/registration.hpp"
#include "libadsm/cudart/status.hpp"
#include "libadsm/runtime/runtime.hpp"

using namespace adsm;
using namespace adsm::cudart;

namespace {

// The runtime and the driver number their attributes alike.
int driverAttribute(cudaDeviceAttr attribute) {
  return runtime::firstDeviceAttribute(static_cast<CUdevice_attribute>(attribute));
}

// A grid sized from this should fill every GPU. But a cooperative launch runs on the first alone, and must
// fit.
int multiprocessorCount() {
  const std::vector<adsmDeviceInfo> devices = runtime::devices();
  if (devices.size() == 1 || mayLaunchCooperatively(devices.front().architecture))
    return driverAttribute(cudaDevAttrMultiProcessorCount);
  return runtime::overview().multiprocessors;
}

int deviceAttribute(cudaDeviceAttr attribute) {
  switch (attribute) {
    case cudaDevAttrMultiProcessorCount: return multiprocessorCount();
    case cudaDevAttrManagedMemory:
    case cudaDevAttrMemoryPoolsSupported: return 1;
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrPageableMemoryAccess:
    case cudaDevAttrPageableMemoryAccessUsesHostPageTables:
    case cudaDevAttrDirectManagedMemAccessFromHost:
    case cudaDevAttrMaxTexture1DMipmappedWidth:
    case cudaDevAttrMaxTexture2DMipmappedWidth:
    case cudaDevAttrMaxTexture2DMipmappedHeight:
    case cudaDevAttrSparseCudaArraySupported:
    case cudaDevAttrDeferredMappingCudaArraySupported:
    case cudaDevAttrTimelineSemaphoreInteropSupported:
    case cudaDevAttrCanFlushRemoteWrites:
    case cudaDevAttrGPUDirectRDMASupported:
    case cudaDevAttrGPUDirectRDMAFlushWritesOptions:
    case cudaDevAttrGPUDirectRDMAWritesOrdering:
    case cudaDevAttrMemoryPoolSupportedHandleTypes:
    case cudaDevAttrHostMemoryPoolsSupported:
    case cudaDevAttrHostNumaMemoryPoolsSupported:
    case cudaDevAttrHostNumaMultinodeIpcSupported:
    case cudaDevAttrIpcEventSupport:
    case cudaDevAttrClusterLaunch: return 0;
    default: return driverAttribute(attribute);
  }
}

cudaDeviceProp deviceProperties() {
  cudaDeviceProp properties{};
  runtime::overview().name.copy(properties.name, sizeof properties.name - 1);
  const auto [driver, first] = runtime::firstDevice();
  driver.check(driver.DeviceGetUuid(&properties.uuid, first), "read a device's UUID");
  properties.totalGlobalMem = runtime::memoryInfo().total;
#define ADSM_PROPERTY(field, attribute) properties.field = deviceAttribute(cudaDevAttr##attribute);
#include "libadsm/cudart/device_properties.def"
#undef ADSM_PROPERTY
  return properties;
}

}  // namespace

extern "C" {

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return query([&] {
    requireDevice(device);
    at(value) = deviceAttribute(attribute);
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return query([&] {
    requireDevice(device);
    at(properties) = deviceProperties();
  });
}

cudaError_t cudaDeviceGetTexture1DLinearMaxWidth(size_t* width, const cudaChannelFormatDesc* format,
                                                 int device) {
  return query([&] {
    requireDevice(device);
    require(format != nullptr);
    at(width) = deviceAttribute(cudaDevAttrMaxTexture1DLinearWidth);
  });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int capacity, int device) {
  return query([&] {
    requireDevice(device);
    require(text != nullptr && capacity > 0);
    *fmt::format_to_n(text, capacity - 1, "{}", runtime::devices().front().pciBusId).out = '\0';
  });
}

cudaError_t cudaDeviceGetByPCIBusId(int* device, const char* text) {
  return query([&] {
    require(text != nullptr);
    require(strcasecmp(text, runtime::devices().front().pciBusId) == 0, cudaErrorInvalidDevice);
    at(device) = 0;
  });
}
}
