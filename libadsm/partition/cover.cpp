#include "libadsm/partition/cover.hpp"

#include "libadsm/analysis/ranges.hpp"

namespace adsm::partition {
namespace {

using analysis::StridedRange;

constexpr std::uint64_t shortRun = 256;
constexpr double mostRuns = 1 << 17;  // the directory has an entry for each

double runCount(const StridedRange& range) {
  double runs = 1;
  for (const StridedRange::Step& step : range.steps) runs *= static_cast<double>(step.count);
  return runs;
}

}  // namespace

StridedSet coverOf(const std::vector<StridedRange>& ranges) {
  constexpr std::uint64_t runsPerGap = 16;
  std::vector<StridedSet> sets;
  for (StridedRange range : ranges) {
    while (!range.steps.empty() &&
           (range.steps.front().stride <= range.length + std::max(shortRun, range.length / runsPerGap) ||
            runCount(range) > mostRuns)) {
      range.length += range.steps.front().stride * (range.steps.front().count - 1);
      range.steps.erase(range.steps.begin());
    }
    sets.emplace_back(range);
  }
  return StridedSet::unionOf(std::move(sets));
}

StridedSet coreOf(std::vector<StridedRange> ranges) {
  analysis::coalesce(ranges);
  std::vector<StridedSet> sets;
  for (const StridedRange& range : ranges) {
    if (range.steps.empty() || (range.length >= shortRun && runCount(range) <= mostRuns))
      sets.emplace_back(range);
  }
  return StridedSet::unionOf(std::move(sets));
}

}  // namespace adsm::partition
