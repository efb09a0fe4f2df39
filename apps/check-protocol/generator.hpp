#pragma once

#include "apps/check-protocol/program.hpp"

namespace adsm::check {

enum class Shape : std::uint8_t {
  plain,
  threaded,       // each thread has arrays of its own, and a slice of one that all use
  shortOfMemory,  // threaded too, on devices that must evict
  large           // launches on megabytes, which are pipelined and run in rounds
};

// The steps depend on the seed, and the settings on `machine`. Over 16 machines each device count comes once;
// over 160, each with every block size and peer access. No protocol is set.
Program generate(Shape shape, std::uint64_t seed, std::uint64_t machine);

}  // namespace adsm::check
