#include "libadsm/analysis/ranges.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

namespace adsm::analysis {
namespace {

using Step = StridedRange::Step;

constexpr std::uint64_t mostInterleaved = 64;
constexpr std::size_t coalescingWindow = 64;  // neighbours that a range is tried against

// The first step that falls inside what those before it span, or the number of steps.
std::size_t firstOverlap(const StridedRange& range) {
  std::uint64_t span = range.length;
  std::size_t index = 0;
  for (; index < range.steps.size() && range.steps[index].stride >= span; ++index) {
    span += range.steps[index].stride * (range.steps[index].count - 1);
  }
  return index;
}

// `range` with a step of this stride, which may then have a count of 1, taken out; gives the count.
std::uint64_t takeStep(StridedRange& range, std::uint64_t stride) {
  const auto step = std::ranges::find(range.steps, stride, &Step::stride);
  if (step == range.steps.end()) return 1;
  const std::uint64_t count = step->count;
  range.steps.erase(step);
  return count;
}

// Two rows of the same shape, along `stride`, that meet. `second` does not start before `first`.
std::optional<StridedRange> joinedAlong(StridedRange first, StridedRange second, std::uint64_t stride) {
  const std::uint64_t distance = second.start - first.start;
  if (distance % stride != 0) return std::nullopt;
  const std::uint64_t firstCount = takeStep(first, stride), secondCount = takeStep(second, stride);
  if (first.steps != second.steps || distance / stride > firstCount) return std::nullopt;
  first.steps.push_back({stride, std::max(firstCount, distance / stride + secondCount)});
  return first;
}

std::optional<StridedRange> joined(const StridedRange& first, const StridedRange& second) {
  if (first.steps.empty() && second.end() <= first.end()) return first;
  if (second.steps.empty() && second.start == first.start && first.end() <= second.end()) return second;
  const std::uint64_t distance = second.start - first.start;
  if (first.steps == second.steps && distance <= first.length) {
    return StridedRange{first.start, std::max(first.length, distance + second.length), first.steps};
  }
  if (first.length != second.length) return std::nullopt;
  for (const Step& step : (first.steps.size() >= second.steps.size() ? first : second).steps) {
    if (auto result = joinedAlong(first, second, step.stride)) return result;
  }
  return std::nullopt;
}

// Two ranges of one shape, the second a simple fraction of a stride further on. More such may then fill the
// stride.
std::optional<StridedRange> interleaved(const StridedRange& first, const StridedRange& second) {
  const std::uint64_t distance = second.start - first.start;
  const auto divides = [&](const Step& step) {
    return step.stride % distance == 0 && step.stride / distance <= mostInterleaved && step.stride > distance;
  };
  if (distance == 0 || first.length != second.length || first.steps != second.steps ||
      !std::ranges::any_of(first.steps, divides)) {
    return std::nullopt;
  }
  StridedRange both = first;
  both.steps.push_back({distance, 2});
  return both;
}

// One pass; gives whether it joined any.
bool joinNeighbours(std::vector<StridedRange>& ranges, decltype(joined) join) {
  const std::size_t before = ranges.size();
  std::ranges::sort(ranges, {}, &StridedRange::start);
  std::size_t kept = 0;
  for (std::size_t next = 0; next < before; ++next) {
    bool absorbed = false;
    for (std::size_t index = kept; !absorbed && index > kept - std::min(kept, coalescingWindow); --index) {
      auto both = join(ranges[index - 1], ranges[next]);
      if (both) normalise(*both);
      absorbed = both && isNested(*both);
      if (absorbed) ranges[index - 1] = std::move(*both);
    }
    if (!absorbed) std::swap(ranges[kept++], ranges[next]);
  }
  ranges.resize(kept);
  return kept != before;
}

}  // namespace

void normalise(StridedRange& range) {
  std::vector<Step>& steps = range.steps;
  std::erase_if(steps, [](const Step& step) { return step.count < 2; });
  std::ranges::sort(steps, {}, &Step::stride);
  std::size_t kept = 0;
  for (const Step step : steps) {
    const auto continued = std::find_if(steps.begin(), steps.begin() + kept, [&](const Step& inner) {
      return step.stride % inner.stride == 0 && step.stride / inner.stride <= inner.count;
    });
    if (step.stride <= range.length) {
      range.length += step.stride * (step.count - 1);
    } else if (continued != steps.begin() + kept) {
      continued->count += step.stride / continued->stride * (step.count - 1);
    } else {
      steps[kept++] = step;
    }
  }
  steps.resize(kept);
}

bool isNested(const StridedRange& range) {
  return firstOverlap(range) == range.steps.size();
}

StridedRange nestedSuperset(StridedRange range) {
  for (normalise(range); !isNested(range); normalise(range)) {
    const auto outer = range.steps.begin() + firstOverlap(range), inner = outer - 1;
    const std::uint64_t stride = std::gcd(inner->stride, outer->stride);
    *inner = {stride,
              inner->stride / stride * (inner->count - 1) + outer->stride / stride * (outer->count - 1) + 1};
    range.steps.erase(outer);
  }
  return range;
}

StridedRange nestedSubset(StridedRange range) {
  for (normalise(range); !isNested(range); normalise(range)) {
    const auto outer = range.steps.begin() + firstOverlap(range), inner = outer - 1;
    range.steps.erase(inner->count < outer->count ? inner : outer);
  }
  return range;
}

void coalesce(std::vector<StridedRange>& ranges) {
  while (ranges.size() > 1 && (joinNeighbours(ranges, joined) || joinNeighbours(ranges, interleaved))) {
  }
}

}  // namespace adsm::analysis
