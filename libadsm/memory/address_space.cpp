#include "libadsm/memory/address_space.hpp"

namespace adsm::memory {

std::optional<Range> AddressSpace::take(std::uint64_t bytes, std::uint64_t alignment) {
  // The tightest hole may be badly aligned; one with room for any alignment cannot be.
  for (const std::uint64_t least : {bytes, bytes + alignment}) {
    const auto found = bySize_.lower_bound({least, 0});
    if (found == bySize_.end()) break;
    const Range hole{found->second, found->second + found->first};
    const std::uint64_t begin = roundUp(hole.begin, alignment);
    const Range taken{begin, begin + bytes};
    if (!hole.contains(taken)) continue;
    remove(hole);
    give({hole.begin, taken.begin});
    give({taken.end, hole.end});
    return taken;
  }
  return std::nullopt;
}

bool AddressSpace::takeNext(Range range) {
  if (range.empty()) return true;
  const auto found = endByBegin_.find(range.begin);
  if (found == endByBegin_.end() || found->second < range.end) return false;
  const Range hole{found->first, found->second};
  remove(hole);
  give({range.end, hole.end});
  return true;
}

void AddressSpace::give(Range range) {
  if (range.empty()) return;
  if (const auto next = endByBegin_.find(range.end); next != endByBegin_.end()) {
    range.end = next->second;
    remove({next->first, next->second});
  }
  if (const auto after = endByBegin_.lower_bound(range.begin);
      after != endByBegin_.begin() && std::prev(after)->second == range.begin) {
    const Range previous{std::prev(after)->first, range.begin};
    range.begin = previous.begin;
    remove(previous);
  }
  endByBegin_.emplace(range.begin, range.end);
  bySize_.emplace(range.size(), range.begin);
}

void AddressSpace::remove(Range range) {
  endByBegin_.erase(range.begin);
  bySize_.erase({range.size(), range.begin});
}

}  // namespace adsm::memory
