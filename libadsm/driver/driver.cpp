#include "libadsm/driver/driver.hpp"

#include <fmt/format.h>

namespace adsm::driver {
namespace {

thread_local CUcontext current = nullptr;

constexpr int oldestDriver = 13000;

adsmError_t codeFor(CUresult result) {
  switch (result) {
    case CUDA_ERROR_INVALID_VALUE: return adsmErrorInvalidValue;
    case CUDA_ERROR_OUT_OF_MEMORY: return adsmErrorOutOfMemory;
    case CUDA_ERROR_INVALID_HANDLE: return adsmErrorInvalidHandle;
    case CUDA_ERROR_NOT_SUPPORTED: return adsmErrorNotSupported;
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE: return adsmErrorInvalidLaunch;
    case CUDA_ERROR_NO_BINARY_FOR_GPU: return adsmErrorNoPtx;
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return adsmErrorInvalidModule;
    case CUDA_ERROR_ILLEGAL_ADDRESS: return adsmErrorIllegalAddress;
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE: return adsmErrorKernelFailed;
    default: return adsmErrorDriver;
  }
}

os::Library loadVirtual(const std::string& path) {
  std::string failure;
  const std::optional<os::Library> library = os::Library::open(path, failure);
  if (!library || library->find<adsmVirtualModelFunction>("adsmVirtualModel") == nullptr) {
    throw Error(adsmErrorDriver, fmt::format("cannot load the virtual GPUs from {}: {}", path, failure));
  }
  return *library;
}

}  // namespace

std::unique_ptr<Driver> Driver::openNvidia(std::string& absence) {
  const std::string name = "libcuda.so.1";
  std::string failure;
  const std::optional<os::Library> library = os::Library::open(name, failure);
  if (!library) {
    if (!os::Library::isMissing(name, failure)) {
      throw Error(adsmErrorDriver, fmt::format("the NVIDIA driver does not load: {}", failure));
    }
    absence = "no NVIDIA driver";
    return nullptr;
  }
  std::unique_ptr<Driver> driver(new Driver(*library));
  const CUresult result = driver->initialise();
  if (result == CUDA_ERROR_STUB_LIBRARY || result == CUDA_ERROR_NO_DEVICE) {
    absence = result == CUDA_ERROR_NO_DEVICE ? "no GPU" : "no NVIDIA driver";
    return nullptr;
  }
  if (result != CUDA_SUCCESS) {
    throw Error(
        adsmErrorDriver,
        fmt::format("the NVIDIA driver is installed but cuInit fails with error {}; repair it (nvidia-smi "
                    "may say how), or set ADSM_DEVICES=virtual:2 to run without it",
                    static_cast<int>(result)),
        result);
  }
  return driver;
}

std::unique_ptr<Driver> Driver::openVirtual(const std::string& path, const adsmVirtualMachine& machine) {
  const os::Library library = loadVirtual(path);
  library.find<adsmVirtualConfigureFunction>("adsmVirtualConfigure")(&machine);
  std::unique_ptr<Driver> driver(new Driver(library));
  const CUresult result = driver->initialise();
  if (result != CUDA_SUCCESS) throw driver->errorFor(result, "start the virtual GPUs");
  return driver;
}

void Driver::startModel(const std::string& path, const std::string& profile) {
  const os::Library library = loadVirtual(path);
  clock::modelled = library.find<adsmVirtualModelFunction>("adsmVirtualModel")(profile.c_str());
  if (clock::modelled != nullptr) return;
  throw Error(adsmErrorInvalidSetting,
              fmt::format("ADSM_MODEL={} cannot be used: {}", profile,
                          library.find<adsmVirtualLastFailureFunction>("adsmVirtualLastFailure")()));
}

CUresult Driver::initialise() {
  const auto init = library_.find<PFN_cuInit_v2000>("cuInit");
  const auto getVersion = library_.find<PFN_cuDriverGetVersion_v2020>("cuDriverGetVersion");
  if (init == nullptr || getVersion == nullptr) {
    throw Error(adsmErrorDriver, "the installed libcuda.so.1 is not a CUDA driver: it has no cuInit");
  }
  if (const CUresult result = init(0); result != CUDA_SUCCESS) return result;

  int installed = 0;
  const auto lookUp = library_.find<PFN_cuGetProcAddress_v12000>("cuGetProcAddress_v2");
  if (getVersion(&installed) != CUDA_SUCCESS || installed < oldestDriver || lookUp == nullptr) {
    throw Error(
        adsmErrorDriver,
        fmt::format("the NVIDIA driver supports CUDA {}.{}, and adsm needs CUDA 13; install driver 580 or "
                    "later, or set ADSM_DEVICES=virtual:2",
                    installed / 1000, installed % 1000 / 10));
  }
  const auto resolve = [&](const char* name, int version) {
    void* function = nullptr;
    if (lookUp(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr) != CUDA_SUCCESS ||
        function == nullptr) {
      throw Error(adsmErrorDriver, fmt::format("the CUDA driver lacks {}", name));
    }
    return function;
  };
#define ADSM_ENTRY_POINT(name, version) \
  name = reinterpret_cast<PFN_cu##name##_v##version>(resolve("cu" #name, version));
#include "libadsm/driver/entry_points.def"
#undef ADSM_ENTRY_POINT
  return CUDA_SUCCESS;
}

Error Driver::errorFor(CUresult result, std::string_view action) const {
  const char* meaning = nullptr;
  if (GetErrorString == nullptr || GetErrorString(result, &meaning) != CUDA_SUCCESS)
    meaning = "unknown error";
  std::string message =
      fmt::format("cannot {}: {} (CUDA error {})", action, meaning, static_cast<int>(result));
  if (const auto detail = library_.find<adsmVirtualLastFailureFunction>("adsmVirtualLastFailure")) {
    if (const char* text = detail(); *text != '\0') message += fmt::format(": {}", text);
  }
  return {codeFor(result), message, result};
}

void Driver::makeCurrent(CUcontext context) const {
  if (current != context && CtxSetCurrent(context) == CUDA_SUCCESS) current = context;
}

void Driver::forgetCurrent() {
  current = nullptr;
}

std::uint64_t Driver::remoteBytes() const {
  const auto count = library_.find<adsmVirtualRemoteBytesFunction>("adsmVirtualRemoteBytes");
  return count != nullptr ? count() : 0;
}

}  // namespace adsm::driver
