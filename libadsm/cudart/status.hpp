// The C boundary: exceptions become CUDA's codes here, under its last-error and sticky rules.
#pragma once

#include <string>

#include "libadsm/cudart/abi.hpp"
#include "libadsm/driver/error.hpp"

namespace adsm::cudart {

// A failure that its code describes well enough.
struct Failure {
  cudaError_t code;
};

inline void require(bool condition, cudaError_t code = cudaErrorInvalidValue) {
  if (!condition) throw Failure{code};
}

// What a pointer argument points at; null is an invalid value.
template <typename Value>
Value& at(Value* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

// The program sees one device.
inline void requireDevice(int device) {
  require(device == 0, cudaErrorInvalidDevice);
}

// Fails with cudaErrorNotSupported, and names `feature` on standard error.
[[noreturn]] void refuse(const std::string& feature);

cudaError_t codeFor(const Error& error);

// Only inside a catch block: makes the exception this thread's last error, and returns its code.
cudaError_t recordCurrentException() noexcept;

// Throws after a sticky error, and inside a host callback, where a wait would never end.
void requireUsableDevice();

// While one exists, this thread is running a host callback.
class CallbackScope {
 public:
  CallbackScope();
  ~CallbackScope();
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
};

// Runs the body of a call that still works after a sticky error.
template <typename Body>
cudaError_t query(const Body& body) noexcept {
  try {
    body();
    return cudaSuccess;
  } catch (...) {
    return recordCurrentException();
  }
}

// Runs the body of any other call.
template <typename Body>
cudaError_t call(const Body& body) noexcept {
  return query([&] {
    requireUsableDevice();
    body();
  });
}

// State that is never destroyed, since programs call CUDA from their own destructors.
template <typename State>
State& immortal() {
  static auto* const state = new State;
  return *state;
}

}  // namespace adsm::cudart
