// Which chunks of a device to give up: those whose next use seems furthest away. Plain data, no driver calls.
//
// Least recently used is right until evicted chunks come back. A sweep over more data than fits then always
// loses what it needs next, so from then on the chunks that it has just passed go instead, and most stay.
#pragma once

#include <cstdint>

#include "libadsm/memory/range_map.hpp"

namespace adsm::memory {

class UseHistory {
 public:
  // One tick of its clock. `absent` are those of the chunks that had to be mapped for this use.
  void noteUse(const RangeSet& chunks, const RangeSet& absent);
  // Their content is dead, so they go first, and a later use does not count as coming back.
  void forget(Range chunks) { uses_.assign(chunks, {}); }

  // Up to `bytes` of the candidates, as they will rank so many ticks from now.
  RangeSet victims(const RangeSet& candidates, std::uint64_t bytes, std::uint64_t ticksAhead = 0) const;

 private:
  struct Use {
    std::uint64_t last = 0;      // 0: never
    std::uint64_t interval = 0;  // since the use before; 0: there was none
    bool operator==(const Use&) const = default;
  };
  std::uint64_t nextUse(Use use, std::uint64_t now) const;

  RangeMap<Use> uses_{Use{}};
  std::uint64_t clock_ = 0;
  std::uint64_t cycle_ = 0,
                cycleSeenAt_ = 0;  // the longest time after which an evicted chunk lately came back
};

}  // namespace adsm::memory
