#pragma once

#include <cstdint>

namespace adsm::ptx {

// The extent of a grid or a thread block, or a position in one.
struct Dim3 {
  std::uint32_t x = 1, y = 1, z = 1;

  std::uint64_t volume() const { return std::uint64_t{x} * y * z; }
  std::uint32_t& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  std::uint32_t operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  bool operator==(const Dim3&) const = default;
};

}  // namespace adsm::ptx
