#include "libadsm/transfer/range.hpp"

namespace adsm {

RangeSet RangeSet::unionOf(std::vector<Range> ranges) {
  std::sort(ranges.begin(), ranges.end(), [](Range left, Range right) { return left.begin < right.begin; });
  RangeSet set;
  for (const Range range : ranges) set.append(range);
  return set;
}

std::uint64_t RangeSet::bytes() const {
  std::uint64_t total = 0;
  for (const Range range : *this) total += range.size();
  return total;
}

std::span<const Range> RangeSet::overlapping(Range range) const {
  if (range.empty()) return {};
  const Range* first =
      std::partition_point(begin(), end(), [&](Range own) { return own.end <= range.begin; });
  return {first, std::partition_point(first, end(), [&](Range own) { return own.begin < range.end; })};
}

RangeSet RangeSet::operator&(Range range) const {
  RangeSet common;
  for (const Range own : overlapping(range)) common.append(own & range);
  return common;
}

RangeSet RangeSet::operator|(const RangeSet& other) const {
  RangeSet both;
  const Range* next = other.begin();
  for (const Range own : *this) {
    for (; next != other.end() && next->begin < own.begin; ++next) both.append(*next);
    both.append(own);
  }
  for (; next != other.end(); ++next) both.append(*next);
  return both;
}

RangeSet RangeSet::operator-(const RangeSet& other) const {
  RangeSet rest;
  for (Range own : *this) {
    for (const Range cut : other.overlapping(own)) {
      rest.append({own.begin, cut.begin});
      own.begin = cut.end;
    }
    rest.append(own);
  }
  return rest;
}

bool RangeSet::overlaps(const RangeSet& other) const {
  return std::any_of(begin(), end(), [&](Range own) { return !other.overlapping(own).empty(); });
}

}  // namespace adsm
