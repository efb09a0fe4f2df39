#pragma once

#include <cuda.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace adsm::vgpu::device {

// Why a call or a piece of queued work failed. The text is what adsmVirtualLastFailure gives.
class Failure : public std::runtime_error {
 public:
  explicit Failure(CUresult code, const std::string& text = "") : std::runtime_error(text), code_(code) {}
  CUresult code() const { return code_; }

 private:
  CUresult code_;
};

inline void require(bool condition, const char* text, CUresult code = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Failure(code, text);
}

// Where a call puts a result.
template <typename Value>
Value& output(Value* pointer) {
  require(pointer != nullptr, "the pointer for a result is null");
  return *pointer;
}

template <typename Value>
const Value& input(const Value* pointer) {
  require(pointer != nullptr, "the pointer to a description is null");
  return *pointer;
}

std::string describeRange(std::uint64_t address, std::uint64_t bytes);  // "16 bytes at 0x1000"

}  // namespace adsm::vgpu::device
