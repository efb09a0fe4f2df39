#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <optional>

namespace adsm::vgpu::device {

inline std::uint64_t roundUp(std::uint64_t value, std::uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

// The unused parts of a span of addresses or offsets. It gives out the lowest that fits, so that neighbours
// stay neighbours and Linux can merge their mappings. Not thread-safe.
class FreeRanges {
 public:
  FreeRanges(std::uint64_t begin, std::uint64_t end) : ends_{{begin, end}} {}

  std::optional<std::uint64_t> take(std::uint64_t bytes, std::uint64_t alignment, std::uint64_t from = 0) {
    for (auto range = ends_.begin(); range != ends_.end(); ++range) {
      const auto [begin, end] = *range;
      const std::uint64_t start = roundUp(begin > from ? begin : from, alignment);
      if (start > end || bytes > end - start) continue;
      ends_.erase(range);
      if (begin < start) ends_[begin] = start;
      if (start + bytes < end) ends_[start + bytes] = end;
      return start;
    }
    return std::nullopt;
  }

  void give(std::uint64_t start, std::uint64_t bytes) {
    std::uint64_t end = start + bytes;
    if (const auto after = ends_.extract(end)) end = after.mapped();
    const auto next = ends_.lower_bound(start);
    if (next != ends_.begin() && std::prev(next)->second == start) start = std::prev(next)->first;
    ends_[start] = end;
  }

 private:
  std::map<std::uint64_t, std::uint64_t> ends_;  // by beginning
};

}  // namespace adsm::vgpu::device
