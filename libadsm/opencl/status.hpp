// The C boundary: exceptions become OpenCL's codes here.
#pragma once

// The driver implements the calls of every version, the deprecated ones too.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/cl_ext.h>

#include <type_traits>
#include <utility>

namespace adsm::opencl {

// A failure that its code describes well enough.
struct Failure {
  cl_int code;
};

inline void require(bool condition, cl_int code = CL_INVALID_VALUE) {
  if (!condition) throw Failure{code};
}

// Only inside a catch block. A cause that the code cannot name goes to standard error, and to the callbacks
// of the live contexts.
cl_int codeOfCurrentException() noexcept;

// Runs the body of a call that returns its code.
template <typename Body>
cl_int call(const Body& body) noexcept {
  try {
    body();
    return CL_SUCCESS;
  } catch (...) {
    return codeOfCurrentException();
  }
}

// Runs the body of a call that returns a handle or a pointer.
template <typename Body>
auto make(cl_int* status, const Body& body) noexcept {
  std::invoke_result_t<Body> result = nullptr;
  const cl_int code = call([&] { result = body(); });
  if (status != nullptr) *status = code;
  return result;
}

// State that is never destroyed, since programs call OpenCL from their own destructors.
template <typename State>
State& immortal() {
  static auto* const state = new State;
  return *state;
}

}  // namespace adsm::opencl
