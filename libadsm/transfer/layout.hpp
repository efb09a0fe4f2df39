#pragma once

#include <cstdint>

#include "libadsm/transfer/range.hpp"

namespace adsm {

// Where the program would like an array to be. It changes no result.
struct Layout {
  bool replicated = false;
  std::uint64_t blockBytes = 0;  // if not 0, blocks of this size are dealt to the devices in turn
  bool operator==(const Layout&) const = default;
};

// No access of a kernel crosses a multiple of this, so blocks are multiples of it.
inline constexpr std::uint64_t layoutGrain = 256;

// The block size that gives each device one block.
constexpr std::uint64_t evenShare(std::uint64_t bytes, std::uint64_t devices) {
  return roundUp(bytes, devices * layoutGrain) / devices;
}

}  // namespace adsm
