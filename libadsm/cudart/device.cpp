// Choosing, configuring, waiting for and resetting the one device.
#include <atomic>

#include "libadsm/cudart/capture.hpp"
#include "libadsm/cudart/registration.hpp"
#include "libadsm/cudart/reset.hpp"

using namespace adsm;
using namespace adsm::cudart;

namespace {

// Preferences, kept only to be read back.
std::atomic<unsigned> deviceFlags = 0;
std::atomic<cudaFuncCache> cachePreference = cudaFuncCachePreferNone;

// Starts the runtime, so that a bad setting or a broken driver shows in the call where programs look for it.
void startDevice(int device) {
  runtime::firstDevice();
  requireDevice(device);
}

void setDeviceFlags(unsigned flags) {
  require((flags & ~cudaDeviceMask) == 0);
  deviceFlags = flags;
}

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  return query([&] {
    at(count) = 0;
    startDevice(0);
    *count = 1;
  });
}

cudaError_t cudaGetDevice(int* device) {
  return query([&] { at(device) = 0; });
}

cudaError_t cudaSetDevice(int device) {
  return query([&] { startDevice(device); });
}

cudaError_t cudaInitDevice(int device, unsigned flags, unsigned validity) {
  return query([&] {
    startDevice(device);
    if (validity == cudaInitDeviceFlagsAreValid) setDeviceFlags(flags);
  });
}

cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  return query([&] {
    require(wanted != nullptr);
    at(device) = 0;
  });
}

cudaError_t cudaSetValidDevices(int* devices, int count) {
  return query([&] {
    require(count == 0 || (count > 0 && devices != nullptr));
    for (const int device : std::span(devices, count)) requireDevice(device);
  });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return query([&] { setDeviceFlags(flags); });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return query([&] { at(flags) = deviceFlags | cudaDeviceMapHost; });
}

cudaError_t cudaDeviceSynchronize() {
  return call([] {
    requireNoCapture();
    runtime::synchronize();
  });
}

cudaError_t cudaDeviceReset() {
  return call([] {
    runtime::synchronize();
    resetTextures();
    resetArrays();
    resetAllocations();
    resetStreams();
    resetModules();
    deviceFlags = 0;
    cachePreference = cudaFuncCachePreferNone;
  });
}

// The runtime and the driver number their limits alike.
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return call([&] { runtime::setLimit(static_cast<CUlimit>(limit), value); });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return call([&] {
    const driver::Driver& driver = runtime::firstDevice().driver;
    std::size_t result = 0;
    driver.check(driver.CtxGetLimit(&result, static_cast<CUlimit>(limit)), "read a limit");
    at(value) = result;
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return call([&] {
    const driver::Driver& driver = runtime::firstDevice().driver;
    int low = 0, high = 0;
    driver.check(driver.CtxGetStreamPriorityRange(&low, &high), "read the range of stream priorities");
    if (least != nullptr) *least = low;
    if (greatest != nullptr) *greatest = high;
  });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) {
  return call([&] {
    require(preference <= cudaFuncCachePreferEqual);
    cachePreference = preference;
  });
}

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* preference) {
  return call([&] { at(preference) = cachePreference; });
}

// Every GPU that CUDA 13 supports has banks of a fixed size, and ignores this.
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig preference) {
  return call([&] { require(preference <= cudaSharedMemBankSizeEightByte); });
}

cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* banks) {
  return call([&] { at(banks) = cudaSharedMemBankSizeFourByte; });
}

// Access policy windows are hints that never reach a device, so no cache line persists.
cudaError_t cudaCtxResetPersistingL2Cache() {
  return call([] {});
}

// As on a machine with one GPU, which is not its own peer.
cudaError_t cudaDeviceCanAccessPeer(int* canAccess, int device, int peer) {
  return query([&] {
    requireDevice(device);
    requireDevice(peer);
    at(canAccess) = 0;
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) {
  return query([] { throw Failure{cudaErrorInvalidDevice}; });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return query([&] { throw Failure{peer == 0 ? cudaErrorPeerAccessNotEnabled : cudaErrorInvalidDevice}; });
}

cudaError_t cudaDeviceGetP2PAttribute(int*, cudaDeviceP2PAttr, int, int) {
  return query([] { throw Failure{cudaErrorInvalidDevice}; });
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return query([&] { at(version) = CUDART_VERSION; });
}

cudaError_t cudaDriverGetVersion(int* version) {
  return query([&] {
    const driver::Driver& driver = runtime::firstDevice().driver;
    int result = 0;
    driver.check(driver.DriverGetVersion(&result), "read the driver's version");
    at(version) = result;
  });
}

// These mark a region for a profiler, and in CUDA too do nothing where none is attached.
cudaError_t cudaProfilerStart() {
  return call([] {});
}

cudaError_t cudaProfilerStop() {
  return call([] {});
}
}
