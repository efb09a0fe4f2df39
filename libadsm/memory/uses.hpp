#pragma once

#include <vector>

#include "libadsm/transfer/queue.hpp"
#include "libadsm/transfer/range.hpp"

namespace adsm::memory {

using transfer::Fence;
using transfer::FenceSet;

// A place that can hold a copy: a device's index, or the host.
using Place = int;
inline constexpr Place host = 16;

enum class Access : std::uint8_t { read, write };

// The queued operations that use the copies of one allocation, so that a new one can be ordered after those
// it conflicts with. It may name more than it must, never fewer, and its size is bounded.
class Uses {
 public:
  void collect(Place place, const RangeSet& ranges, Access access, FenceSet& conflicts) const;
  void collectEverywhere(Range range, FenceSet& conflicts) const;
  void record(Place place, const RangeSet& ranges, Access access, Fence fence);

 private:
  struct Use {
    Range range;
    Fence fence;
    Place place;
    Access access;
  };
  void add(const Use& use);
  void coarsen();

  std::vector<Use> uses_;
  std::size_t coarsenAbove_ = 0;
};

}  // namespace adsm::memory
