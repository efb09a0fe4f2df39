// The names and meanings of result codes.
#include "libadsm/vgpu/device/failure.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "libadsm/vgpu/device/calls.hpp"

namespace adsm::vgpu::device {
namespace {

struct Result {
  CUresult code;
  const char* name;
  const char* meaning;
};

// Those that the virtual GPUs return, and those that mean something to the runtime.
#define ADSM_ERROR(name, meaning) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, meaning}
constexpr Result results[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    ADSM_ERROR(INVALID_VALUE, "invalid argument"),
    ADSM_ERROR(OUT_OF_MEMORY, "out of memory"),
    ADSM_ERROR(NOT_INITIALIZED, "initialization error"),
    ADSM_ERROR(DEINITIALIZED, "driver shutting down"),
    ADSM_ERROR(STUB_LIBRARY, "CUDA driver is a stub library"),
    ADSM_ERROR(NO_DEVICE, "no CUDA-capable device is detected"),
    ADSM_ERROR(INVALID_DEVICE, "invalid device ordinal"),
    ADSM_ERROR(INVALID_IMAGE, "device kernel image is invalid"),
    ADSM_ERROR(INVALID_CONTEXT, "invalid device context"),
    ADSM_ERROR(NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device"),
    ADSM_ERROR(UNSUPPORTED_LIMIT, "limit is not supported on this architecture"),
    ADSM_ERROR(PEER_ACCESS_UNSUPPORTED, "peer access is not supported between these two devices"),
    ADSM_ERROR(INVALID_PTX, "a PTX JIT compilation failed"),
    ADSM_ERROR(JIT_COMPILER_NOT_FOUND, "PTX JIT compiler library not found"),
    ADSM_ERROR(UNSUPPORTED_PTX_VERSION, "the provided PTX was compiled with an unsupported toolchain"),
    ADSM_ERROR(OPERATING_SYSTEM, "OS call failed or operation not supported on this OS"),
    ADSM_ERROR(INVALID_HANDLE, "invalid resource handle"),
    ADSM_ERROR(NOT_FOUND, "named symbol not found"),
    ADSM_ERROR(NOT_READY, "device not ready"),
    ADSM_ERROR(ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    ADSM_ERROR(LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch"),
    ADSM_ERROR(LAUNCH_TIMEOUT, "the launch timed out and was terminated"),
    ADSM_ERROR(ASSERT, "device-side assert triggered"),
    ADSM_ERROR(HOST_MEMORY_ALREADY_REGISTERED, "part or all of the requested memory range is already mapped"),
    ADSM_ERROR(HOST_MEMORY_NOT_REGISTERED, "pointer does not correspond to a registered memory region"),
    ADSM_ERROR(HARDWARE_STACK_ERROR, "hardware stack error"),
    ADSM_ERROR(ILLEGAL_INSTRUCTION, "an illegal instruction was encountered"),
    ADSM_ERROR(MISALIGNED_ADDRESS, "misaligned address"),
    ADSM_ERROR(INVALID_ADDRESS_SPACE, "operation not supported on global/shared address space"),
    ADSM_ERROR(INVALID_PC, "invalid program counter"),
    ADSM_ERROR(LAUNCH_FAILED, "unspecified launch failure"),
    ADSM_ERROR(COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks in cooperative launch"),
    ADSM_ERROR(NOT_PERMITTED, "operation not permitted"),
    ADSM_ERROR(NOT_SUPPORTED, "operation not supported"),
    ADSM_ERROR(UNKNOWN, "unknown error"),
};
#undef ADSM_ERROR

CUresult lookUp(CUresult code, const char* Result::* field, const char** text) {
  const auto* found = std::ranges::find(results, code, &Result::code);
  output(text) = found != std::end(results) ? found->*field : nullptr;
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

std::string describeRange(std::uint64_t address, std::uint64_t bytes) {
  std::array<char, 16> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), address, 16).ptr;
  return std::to_string(bytes) + " bytes at 0x" + std::string(digits.begin(), end);
}

CUresult calls::GetErrorName(CUresult code, const char** name) {
  return lookUp(code, &Result::name, name);
}

CUresult calls::GetErrorString(CUresult code, const char** meaning) {
  return lookUp(code, &Result::meaning, meaning);
}

}  // namespace adsm::vgpu::device
