#include "libadsm/api/boundary.hpp"

#include <new>
#include <string>
#include <utility>

#include "libadsm/driver/error.hpp"

namespace adsm::api {
namespace {

struct Failure {
  adsmError_t code = adsmSuccess;
  std::string message;
};

// Trivially destroyed, since static destructors may fail after the thread's own objects are gone.
thread_local Failure* latest = nullptr;

adsmError_t remember(adsmError_t code, const char* message) {
  struct Owner {
    ~Owner() { delete std::exchange(latest, nullptr); }
  };
  static thread_local Owner owner;
  if (latest == nullptr) latest = new Failure;
  *latest = {code, message};
  return code;
}

const char* meaningOf(adsmError_t error) {
  switch (error) {
    case adsmSuccess: return "no error";
    case adsmErrorInvalidValue: return "invalid argument";
    case adsmErrorOutOfMemory: return "out of memory";
    case adsmErrorInvalidSetting: return "invalid setting";
    case adsmErrorDriver: return "the driver is missing or has failed";
    case adsmErrorInvalidLaunch: return "a launch is past the limits of the device";
    case adsmErrorInvalidKernel: return "not a kernel";
    case adsmErrorNoPtx: return "a kernel has no PTX";
    case adsmErrorInvalidModule: return "device code cannot be read or run";
    case adsmErrorInvalidHandle: return "invalid handle";
    case adsmErrorNotReady: return "work is still running";
    case adsmErrorNotSupported: return "not supported";
    case adsmErrorIllegalAddress: return "a kernel made an illegal memory access";
    case adsmErrorKernelFailed: return "a kernel failed";
  }
  return "unknown error code";
}

}  // namespace

adsmError_t codeOfCurrentException() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return remember(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return remember(adsmErrorOutOfMemory, "out of host memory");
  } catch (const std::exception& error) {
    return remember(adsmErrorDriver, error.what());
  }
}

void requireNotNull(bool present, const char* parameter) {
  if (!present) throw Error(adsmErrorInvalidValue, std::string("the argument `") + parameter + "` is null");
}

}  // namespace adsm::api

const char* adsmGetErrorString(adsmError_t error) {
  using adsm::api::latest;
  return latest != nullptr && latest->code == error ? latest->message.c_str() : adsm::api::meaningOf(error);
}
