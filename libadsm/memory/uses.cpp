#include "libadsm/memory/uses.hpp"

#include <algorithm>

namespace adsm::memory {
namespace {

constexpr std::size_t rangesKeptApart = 4;
constexpr std::size_t usesKeptApart = 64;

}  // namespace

void Uses::collect(Place place, const RangeSet& ranges, Access access, FenceSet& conflicts) const {
  for (const Use& use : uses_) {
    if (use.place == place && (access == Access::write || use.access == Access::write) &&
        !ranges.overlapping(use.range).empty()) {
      conflicts.add(use.fence);
    }
  }
}

void Uses::collectEverywhere(Range range, FenceSet& conflicts) const {
  for (const Use& use : uses_) {
    if (use.range.overlaps(range)) conflicts.add(use.fence);
  }
}

void Uses::record(Place place, const RangeSet& ranges, Access access, Fence fence) {
  if (ranges.count() > rangesKeptApart) {
    add({ranges.hull(), fence, place, access});
  } else {
    for (const Range range : ranges) add({range, fence, place, access});
  }
  if (uses_.size() > coarsenAbove_ + usesKeptApart) coarsen();
}

void Uses::add(const Use& use) {
  std::erase_if(uses_, [&](const Use& older) {
    return older.fence.knownDone() || (older.fence.queue == use.fence.queue && older.place == use.place &&
                                       older.access <= use.access && use.range.contains(older.range));
  });
  uses_.push_back(use);
}

void Uses::coarsen() {
  std::vector<Use> merged;
  for (const Use& use : uses_) {
    const auto same = std::find_if(merged.begin(), merged.end(), [&](const Use& other) {
      return other.fence.queue == use.fence.queue && other.place == use.place && other.access == use.access;
    });
    if (same == merged.end()) {
      merged.push_back(use);
    } else {
      same->range = same->range.hull(use.range);
      same->fence.position = std::max(same->fence.position, use.fence.position);
    }
  }
  uses_ = std::move(merged);
  coarsenAbove_ = uses_.size();
}

}  // namespace adsm::memory
