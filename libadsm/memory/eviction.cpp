#include "libadsm/memory/eviction.hpp"

#include <algorithm>
#include <vector>

namespace adsm::memory {

void UseHistory::noteUse(const RangeSet& chunks, const RangeSet& absent) {
  ++clock_;
  if (clock_ - cycleSeenAt_ > 2 * cycle_) cycle_ = 0;
  for (const Range range : absent) {
    uses_.forEach(range, [&](Range, Use use) {
      const std::uint64_t away = clock_ - use.last;
      if (use.last == 0 || 2 * away < cycle_) return;
      cycle_ = std::max(cycle_, away);
      cycleSeenAt_ = clock_;
    });
  }
  for (const Range range : chunks) {
    uses_.update(range, [this](Use use) { return Use{clock_, use.last == 0 ? 0 : clock_ - use.last}; });
  }
}

std::uint64_t UseHistory::nextUse(Use use, std::uint64_t now) const {
  constexpr std::uint64_t ticksInFlight = 1;  // work that is still running would have to be waited for
  const std::uint64_t age = now - use.last;
  if (use.last == 0) return UINT64_MAX;
  if (age <= ticksInFlight) return use.last;
  if (age <= 2 * use.interval && use.interval < cycle_ / 2) return use.last + use.interval;
  if (age <= cycle_ + cycle_ / 4) return use.last + cycle_;
  return UINT64_MAX - use.last;  // overdue, and probably not needed again: oldest first
}

RangeSet UseHistory::victims(const RangeSet& candidates, std::uint64_t bytes,
                             std::uint64_t ticksAhead) const {
  std::vector<std::pair<std::uint64_t, Range>> ranked;
  for (const Range run : candidates) {
    uses_.forEach(
        run, [&](Range piece, Use use) { ranked.emplace_back(nextUse(use, clock_ + ticksAhead), piece); });
  }
  std::ranges::sort(ranked, {},
                    [](const auto& entry) { return std::pair(~entry.first, entry.second.begin); });
  std::vector<Range> chosen;
  for (const auto& [time, piece] : ranked) {
    if (bytes == 0) break;
    chosen.push_back(piece & Range{piece.begin, piece.begin + bytes});
    bytes -= chosen.back().size();
  }
  return RangeSet::unionOf(std::move(chosen));
}

}  // namespace adsm::memory
