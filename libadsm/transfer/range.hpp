// Ranges of host addresses, and sets of them.
#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <span>
#include <vector>

namespace adsm {

constexpr std::uint64_t roundDown(std::uint64_t value, std::uint64_t unit) {
  return value - value % unit;
}
constexpr std::uint64_t roundUp(std::uint64_t value, std::uint64_t unit) {
  return roundDown(value + unit - 1, unit);
}

inline std::uint64_t addressOf(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}
inline std::byte* pointerTo(std::uint64_t address) {
  return reinterpret_cast<std::byte*>(address);
}

struct Range {
  std::uint64_t begin = 0, end = 0;

  static Range at(const void* pointer, std::uint64_t bytes) {
    return {addressOf(pointer), addressOf(pointer) + bytes};
  }

  bool empty() const { return begin >= end; }
  std::uint64_t size() const { return empty() ? 0 : end - begin; }
  bool contains(std::uint64_t address) const { return begin <= address && address < end; }
  bool contains(Range other) const { return begin <= other.begin && other.end <= end; }
  bool overlaps(Range other) const { return !(*this & other).empty(); }
  Range operator&(Range other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
  Range hull(Range other) const { return {std::min(begin, other.begin), std::max(end, other.end)}; }
  Range roundedOut(std::uint64_t unit) const { return {roundDown(begin, unit), roundUp(end, unit)}; }
  Range roundedIn(std::uint64_t unit) const { return {roundUp(begin, unit), roundDown(end, unit)}; }
  Range widened(std::uint64_t bytes) const { return {begin - bytes, end + bytes}; }
  bool operator==(const Range&) const = default;
};

// Ascending ranges that are not empty and do not touch.
class RangeSet {
 public:
  RangeSet() = default;
  explicit RangeSet(Range range) { append(range); }
  static RangeSet unionOf(std::vector<Range> ranges);

  // `range` must not begin before the last one does.
  void append(Range range) {
    if (range.empty()) return;
    if (!ranges_.empty() && range.begin <= ranges_.back().end) {
      ranges_.back().end = std::max(ranges_.back().end, range.end);
    } else {
      ranges_.push_back(range);
    }
  }

  bool empty() const { return ranges_.empty(); }
  std::size_t count() const { return ranges_.size(); }
  std::uint64_t bytes() const;
  Range hull() const { return empty() ? Range{} : Range{ranges_.front().begin, ranges_.back().end}; }
  const Range* begin() const { return ranges_.data(); }
  const Range* end() const { return ranges_.data() + ranges_.size(); }
  std::span<const Range> overlapping(Range range) const;

  RangeSet operator&(Range range) const;
  RangeSet operator|(const RangeSet& other) const;
  RangeSet operator-(const RangeSet& other) const;
  bool overlaps(const RangeSet& other) const;
  bool operator==(const RangeSet&) const = default;

 private:
  boost::container::small_vector<Range, 2> ranges_;
};

}  // namespace adsm
