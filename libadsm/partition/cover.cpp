#include "libadsm/partition/cover.hpp"

#include <tuple>

namespace adsm::partition {
namespace {

using analysis::StridedRange;

constexpr std::uint64_t shortRun = 256;
constexpr std::uint64_t mostRuns = 1 << 15;

double runCount(const StridedRange& range) {
  double runs = 1;
  for (const StridedRange::Step& step : range.steps) runs *= static_cast<double>(step.count);
  return runs;
}

void absorbInnerStep(StridedRange& range) {
  range.length += range.steps.front().stride * (range.steps.front().count - 1);
  range.steps.erase(range.steps.begin());
}

void appendRuns(const StridedRange& range, std::vector<Range>& runs) {
  const std::size_t first = runs.size();
  runs.push_back({range.start, range.start + range.length});
  for (const StridedRange::Step& step : range.steps) {
    const std::size_t last = runs.size();
    for (std::uint64_t shift = step.stride; shift < step.stride * step.count; shift += step.stride) {
      for (std::size_t run = first; run < last; ++run)
        runs.push_back({runs[run].begin + shift, runs[run].end + shift});
    }
  }
}

// Stores to each field of a struct, or from each copy of an unrolled loop, are strided alike and side by
// side.
std::vector<StridedRange> joinNeighbours(std::vector<StridedRange> ranges) {
  std::sort(ranges.begin(), ranges.end(), [](const StridedRange& left, const StridedRange& right) {
    return std::tuple(left.steps.size(), left.start) < std::tuple(right.steps.size(), right.start);
  });
  std::vector<StridedRange> joined;
  for (StridedRange& range : ranges) {
    StridedRange* last = joined.empty() ? nullptr : &joined.back();
    if (last != nullptr && last->steps == range.steps && range.start <= last->start + last->length) {
      last->length = std::max(last->length, range.start + range.length - last->start);
    } else {
      joined.push_back(std::move(range));
    }
  }
  for (StridedRange& range : joined) {
    while (!range.steps.empty() && range.steps.front().stride <= range.length) absorbInnerStep(range);
  }
  return joined;
}

}  // namespace

RangeSet coverOf(const std::vector<StridedRange>& ranges) {
  constexpr std::uint64_t runsPerGap = 16;
  std::vector<Range> runs;
  for (StridedRange range : joinNeighbours(ranges)) {
    while (!range.steps.empty() &&
           (range.steps.front().stride <= range.length + std::max(shortRun, range.length / runsPerGap) ||
            runCount(range) + static_cast<double>(runs.size()) > mostRuns)) {
      absorbInnerStep(range);
    }
    appendRuns(range, runs);
  }
  return RangeSet::unionOf(std::move(runs));
}

RangeSet coreOf(std::vector<StridedRange> ranges) {
  std::vector<Range> runs;
  for (const StridedRange& range : joinNeighbours(std::move(ranges))) {
    if (range.steps.empty() ||
        (range.length >= shortRun && runCount(range) + static_cast<double>(runs.size()) <= mostRuns)) {
      appendRuns(range, runs);
    }
  }
  return RangeSet::unionOf(std::move(runs));
}

}  // namespace adsm::partition
