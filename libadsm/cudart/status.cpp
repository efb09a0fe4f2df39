#include "libadsm/cudart/status.hpp"

#include <atomic>
#include <cstdio>
#include <mutex>
#include <new>
#include <set>
#include <utility>

namespace adsm::cudart {
namespace {

thread_local cudaError_t lastError = cudaSuccess;
thread_local bool inCallback = false;
std::atomic<cudaError_t> stickyError = cudaSuccess;

struct Printed {
  std::mutex mutex;
  std::set<std::string> messages;
};

void printOnce(const std::string& message) {
  auto& printed = immortal<Printed>();
  const std::lock_guard lock(printed.mutex);
  if (printed.messages.insert(message).second) std::fprintf(stderr, "adsm: %s\n", message.c_str());
}

// Programs provoke these on purpose and carry on, and CUDA's own text for them says enough.
bool speaksForItself(const Error& error) {
  switch (error.code()) {
    case adsmErrorInvalidValue:
      return error.driverResult() == 0;  // the driver's may be about a call of adsm's
    case adsmErrorOutOfMemory:
    case adsmErrorInvalidLaunch:
    case adsmErrorInvalidHandle:
    case adsmErrorNotReady: return true;
    default: return false;
  }
}

cudaError_t translateCurrentException() {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure.code;
  } catch (const Error& error) {
    if (!speaksForItself(error)) printOnce(error.what());
    if (error.sticky()) stickyError = codeFor(error);
    return codeFor(error);
  } catch (const std::bad_alloc&) {
    return cudaErrorMemoryAllocation;
  } catch (const std::exception& error) {
    printOnce(error.what());
    return cudaErrorUnknown;
  }
}

constexpr const char* unrecognized = "unrecognized error code";

}  // namespace

void refuse(const std::string& feature) {
  throw Error(adsmErrorNotSupported, feature + " is not supported");
}

cudaError_t codeFor(const Error& error) {
  // The driver and the runtime number their errors alike, but for a launch of a bad shape.
  const bool badShape =
      error.code() == adsmErrorInvalidLaunch && error.driverResult() == cudaErrorInvalidValue;
  if (error.driverResult() != 0 && !badShape) return static_cast<cudaError_t>(error.driverResult());
  switch (error.code()) {
    case adsmSuccess: return cudaSuccess;
    case adsmErrorInvalidValue: return cudaErrorInvalidValue;
    case adsmErrorOutOfMemory: return cudaErrorMemoryAllocation;
    case adsmErrorInvalidSetting:
    case adsmErrorDriver: return cudaErrorInitializationError;
    case adsmErrorInvalidLaunch: return cudaErrorInvalidConfiguration;
    case adsmErrorInvalidKernel: return cudaErrorInvalidDeviceFunction;
    case adsmErrorNoPtx: return cudaErrorNoKernelImageForDevice;
    case adsmErrorInvalidModule: return cudaErrorInvalidPtx;
    case adsmErrorInvalidHandle: return cudaErrorInvalidResourceHandle;
    case adsmErrorNotReady: return cudaErrorNotReady;
    case adsmErrorNotSupported: return cudaErrorNotSupported;
    case adsmErrorIllegalAddress: return cudaErrorIllegalAddress;
    case adsmErrorKernelFailed: return cudaErrorLaunchFailure;
  }
  return cudaErrorUnknown;
}

cudaError_t recordCurrentException() noexcept {
  cudaError_t code = cudaErrorUnknown;
  try {
    code = translateCurrentException();
  } catch (...) {
    code = cudaErrorUnknown;
  }
  if (code != cudaErrorNotReady) lastError = code;
  return code;
}

void requireUsableDevice() {
  const cudaError_t sticky = stickyError;
  require(sticky == cudaSuccess, sticky);
  require(!inCallback, cudaErrorNotPermitted);
}

CallbackScope::CallbackScope() {
  inCallback = true;
}

CallbackScope::~CallbackScope() {
  inCallback = false;
}

}  // namespace adsm::cudart

using namespace adsm::cudart;

extern "C" {

cudaError_t cudaPeekAtLastError() {
  return lastError != cudaSuccess ? lastError : stickyError.load();
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  lastError = cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t error) {
  switch (error) {
#define ADSM_CUDA_ERROR(name, meaning) \
  case name: return #name;
#include "libadsm/cudart/error_codes.def"
#undef ADSM_CUDA_ERROR
    default: return unrecognized;
  }
}

const char* cudaGetErrorString(cudaError_t error) {
  const char* text = nullptr;
  switch (error) {
#define ADSM_CUDA_ERROR(name, meaning) \
  case name: text = meaning; break;
#include "libadsm/cudart/error_codes.def"
#undef ADSM_CUDA_ERROR
    default: break;
  }
  return text != nullptr ? text : cudaGetErrorName(error);
}
}
