// Cuts a kernel by the iterations of its loops. In a grid-stride loop each thread block touches a little of
// every part of an array, but each iteration touches one part.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "libadsm/ptx/ir.hpp"

namespace adsm::partition {

// Counted from 0 in each thread, modulo 2^32. Both ends are included.
struct IterationRange {
  std::uint32_t first = 0, last = UINT32_MAX;
  bool operator==(const IterationRange&) const = default;
};

// A copy of the module, in which the kernel has one more parameter: an IterationRange for each loop that is
// cut. In an iteration outside the range, a thread only steps the loop's counters and tests for its end.
//
// Every write of the kernel is in such a loop, and no register carries data from one iteration to another.
// Whether memory does is for the footprints of this copy to show.
struct IterationCut {
  static constexpr std::uint32_t noLoop = UINT32_MAX;

  ptx::Module module;
  std::uint32_t loops = 0;            // in the order in which a thread meets them
  std::vector<std::uint32_t> loopOf;  // for each instruction of the kernel's new body
};

std::optional<IterationCut> cutByIteration(const ptx::Module& module, std::uint32_t kernel);

}  // namespace adsm::partition
