#include "libadsm/partition/survey.hpp"

#include <cmath>
#include <cstring>

#include "libadsm/partition/cover.hpp"
#include "os/twin_mapping.hpp"

namespace adsm::partition {
namespace {

using analysis::Access;
using Knowledge = Access::Knowledge;

constexpr Range everyAddress{0, std::uint64_t{1} << 63};
constexpr Range everyIteration{0, std::uint64_t{1} << 32};

std::vector<IterationRange> rangesOf(const Piece& piece) {
  std::vector<IterationRange> ranges;
  ranges.reserve(piece.iterations.size());
  for (const Range range : piece.iterations) {
    ranges.push_back(range.empty() ? IterationRange{1, 0}
                                   : IterationRange{static_cast<std::uint32_t>(range.begin),
                                                    static_cast<std::uint32_t>(range.end - 1)});
  }
  return ranges;
}

std::uint64_t pointAt(Range range, double fraction) {
  return range.begin + std::llround(static_cast<double>(range.size()) * fraction);
}

// No memory lies at the other addresses.
std::vector<analysis::StridedRange> possible(std::vector<analysis::StridedRange> ranges) {
  std::erase_if(ranges, [](const auto& range) { return range.start >= everyAddress.end; });
  return ranges;
}

}  // namespace

Survey::Survey(const PlanRequest& request, bool byIteration)
    : request_(request), form_(byIteration ? *request.form->byIteration() : *request.form) {
  Piece all{.box = {.end = request.values.grid}};
  if (byIteration) all.iterations.resize(request.form->iterationCut().loops, everyIteration);
  const analysis::Footprint footprint = footprintOf(all);
  confine(footprint);
  if (byIteration) countIterations(footprint);
  whole_ = shareOf(all, footprint);
  for (const Access& access : footprint.accesses) {
    pointers_.insert(pointers_.end(), access.bases.begin(), access.bases.end());
    for (const analysis::StridedRange& range : access.may) pointers_.push_back(range.start);
  }
}

analysis::Footprint Survey::footprintOf(const Piece& piece) const {
  if (!request_.useFootprints) return {.accesses = {Access{.reads = true, .writes = true}}};
  if (!byIteration()) return form_.analysis().footprint(request_.values, piece.box);

  const ptx::ParameterLayout layout = ptx::parameterLayout(form_.module().functions[form_.kernel()]);
  std::vector<std::byte> arguments(request_.values.arguments.begin(), request_.values.arguments.end());
  arguments.resize(layout.size);
  std::memcpy(&arguments[layout.slots.back().offset], rangesOf(piece).data(), layout.slots.back().size);
  analysis::LaunchValues values = request_.values;
  values.arguments = arguments;
  return form_.analysis().footprint(values, piece.box);
}

// The allocations that the pointers of an access belong to, if its offset is not known and can be checked.
std::optional<RangeSet> Survey::limitOf(const Access& access) const {
  const bool vague = access.knowledge == Knowledge::unknownOffset ||
                     (access.knowledge == Knowledge::bounded && access.loose);
  if (!vague || access.bases.empty() || !form_.kindOf(access.site).checkable) return std::nullopt;
  std::vector<Range> limit;
  for (const std::uint64_t base : access.bases) {
    // An end pointer belongs to the allocation before it.
    const std::vector<Allocation> allocations = request_.allocationsIn({base - 1, base + 1});
    if (allocations.empty()) return std::nullopt;
    for (const Allocation& allocation : allocations)
      limit.push_back(allocation.bytes.roundedOut(os::pageBytes()));
  }
  return RangeSet::unionOf(std::move(limit));
}

// An access whose offset is not known is taken to stay in its pointer's allocation, and is checked as it
// runs.
void Survey::confine(const analysis::Footprint& whole) {
  for (const Access& access : whole.accesses) {
    const std::optional<RangeSet> limit = limitOf(access);
    if (limit && (access.knowledge != Knowledge::bounded ||
                  !(coverOf(possible(access.may)).spans() - *limit).empty())) {
      confined_[access.site] = confined_[access.site] | *limit;
    }
  }
  // The same instruction may be reached in another way, and the check must let that pass too.
  for (const Access& access : whole.accesses) {
    const auto confined = confined_.find(access.site);
    if (confined == confined_.end()) continue;
    if (const std::optional<RangeSet> limit = limitOf(access)) {
      confined->second = confined->second | *limit;
    } else if (access.knowledge == Knowledge::bounded) {
      confined->second = confined->second | RangeSet(coverOf(possible(access.may)).hull());
    } else {
      confined_.erase(confined);
    }
  }
}

void Survey::countIterations(const analysis::Footprint& whole) {
  const IterationCut& cut = request_.form->iterationCut();
  trips_.resize(cut.loops);
  std::vector<double> executions(cut.loops);
  for (const Access& access : whole.accesses) {
    const std::uint32_t loop = cut.loopOf[access.site.instruction];
    if (loop == IterationCut::noLoop) continue;
    trips_[loop] = std::max(trips_[loop], static_cast<std::uint64_t>(access.outerIterations));
    executions[loop] += access.executions;
  }
  longestLoop_ = std::ranges::max_element(executions) - executions.begin();
}

Share Survey::shareOf(const Piece& piece, const analysis::Footprint& footprint) const {
  // The analysis counts all iterations.
  const double weight = byIteration() ? piece.fraction : 1;
  Share share{.piece = piece, .instructions = footprint.instructions * weight};
  share.touches.push_back({.reads = true, .may = StridedSet(request_.alsoReads)});
  for (const Access& access : footprint.accesses) {
    StridedSet may =
        access.knowledge == Knowledge::bounded ? coverOf(possible(access.may)) : StridedSet(everyAddress);
    if (const auto limit = confined_.find(access.site); limit != confined_.end())
      may = may & StridedSet(limit->second);
    share.touches.push_back({access.site, form_.kindOf(access.site), access.reads, access.writes,
                             std::move(may), access.executions * weight});
    if (access.writes) std::ranges::copy(possible(access.must), std::back_inserter(share.must));
  }
  std::vector<StridedSet> read, written;
  for (const Touch& touch : share.touches) {
    if (touch.reads) read.push_back(touch.may);
    if (touch.writes) written.push_back(touch.may);
  }
  share.read = StridedSet::unionOf(std::move(read));
  share.written = StridedSet::unionOf(std::move(written));
  share.touched = share.read | share.written;
  return share;
}

std::uint64_t Survey::extent(const Piece& piece, int axis) const {
  if (axis != iterationAxis) return piece.box.extent()[axis];
  return (piece.iterations[longestLoop_] & Range{0, trips_[longestLoop_]}).size();
}

std::optional<Piece> Survey::slice(Piece piece, int axis, double from, double to) const {
  const std::uint64_t before = extent(piece, axis);
  if (axis != iterationAxis) {
    const Range blocks{piece.box.begin[axis], piece.box.end[axis]};
    piece.box.begin[axis] = static_cast<std::uint32_t>(pointAt(blocks, from));
    piece.box.end[axis] = static_cast<std::uint32_t>(pointAt(blocks, to));
  }
  if (axis == iterationAxis) {
    // The slice with the last counted iteration takes all later ones too, so nothing rests on the count.
    const Range longest = piece.iterations[longestLoop_] & Range{0, trips_[longestLoop_]};
    for (std::size_t loop = 0; loop < trips_.size(); ++loop) {
      Range& range = piece.iterations[loop];
      const auto at = [&](double fraction) {
        if (fraction >= 1) return range.end;
        if (pointAt(longest, fraction) == longest.begin) return range.begin;
        if (pointAt(longest, fraction) == longest.end) return range.end;
        // The few iterations that unrolling leaves over belong with their neighbours in the long loop.
        constexpr std::uint64_t mostLeftOver = 16;
        if (loop == longestLoop_ || trips_[loop] > mostLeftOver)
          return pointAt(range & Range{0, trips_[loop]}, fraction);
        return loop < longestLoop_ ? range.end : range.begin;
      };
      range = {at(from), at(to)};
    }
  }
  const bool idle =
      axis == iterationAxis ? std::ranges::all_of(piece.iterations, &Range::empty) : extent(piece, axis) == 0;
  if (idle) return std::nullopt;
  piece.fraction *= static_cast<double>(extent(piece, axis)) / static_cast<double>(std::max(before, 1UL));
  return piece;
}

LaunchPlan Survey::emptyPlan() const {
  LaunchPlan plan{
      .variant = {.byIteration = byIteration()},
      .goesOutside = !whole_.touched.empty() && !request_.arena().contains(whole_.touched.hull())};
  for (const auto& [site, allowed] : confined_) {
    RangeCheck& check = plan.variant.checks.emplace_back(RangeCheck{.site = site});
    for (const Range range : allowed) {
      const Bounds bounds{range.begin, range.end};
      const auto slot = std::ranges::find(plan.bounds, bounds);
      check.slots.push_back(static_cast<std::uint32_t>(slot - plan.bounds.begin()));
      if (slot == plan.bounds.end()) plan.bounds.push_back(bounds);
    }
  }
  plan.variant.leaveRoomFor(request_.values.block.volume());
  return plan;
}

LaunchPlan::Part Survey::partFor(const Share& share, int device) const {
  const StridedSet arena(request_.arena());
  return {{device, share.touched & arena, share.written & arena},
          share.piece.box,
          rangesOf(share.piece),
          0,
          share.piece.box.extent().volume(),
          share.instructions};
}

}  // namespace adsm::partition
