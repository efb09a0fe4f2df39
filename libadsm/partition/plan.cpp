#include "libadsm/partition/plan.hpp"

#include <map>

#include "libadsm/partition/cost.hpp"
#include "libadsm/partition/cover.hpp"
#include "os/twin_mapping.hpp"

namespace adsm::partition {
namespace {

using analysis::Access;
using analysis::Box;
using Knowledge = Access::Knowledge;

// What a box of thread blocks does, in plain ranges.
struct Share {
  Box box;
  RangeSet read, written;
  std::vector<analysis::StridedRange> must;
  double instructions = 0;
  bool readsOutside = false, writesOutside = false;
};

class Planner {
 public:
  explicit Planner(const PlanRequest& request) : request_(request) {}
  LaunchPlan plan();

 private:
  void confine(const analysis::Footprint& whole);
  std::optional<RangeSet> allocationsOf(const Access& access) const;
  Share shareOf(const Box& box, const analysis::Footprint& footprint) const;
  std::vector<Share> cut(int axis) const;
  bool independent(const std::vector<Share>& shares) const;
  LaunchPlan assemble(const std::vector<Share>& shares) const;

  const PlanRequest& request_;
  std::map<ptx::Site, RangeSet> confined_;  // accesses that are range-checked, and what each may touch
};

std::optional<RangeSet> Planner::allocationsOf(const Access& access) const {
  std::vector<Range> allocations;
  for (const std::uint64_t base : access.bases) {
    const std::size_t before = allocations.size();
    // An end pointer belongs to the allocation before it.
    for (const std::uint64_t address : {base, base - 1}) {
      if (const auto allocation = request_.allocationAt(address)) {
        allocations.push_back(allocation->roundedOut(os::pageBytes()));
      }
    }
    if (allocations.size() == before) return std::nullopt;
  }
  if (allocations.empty()) return std::nullopt;
  return RangeSet::unionOf(std::move(allocations));
}

// An access whose offset is not known is taken to stay in its pointer's allocation, and is checked as it
// runs.
void Planner::confine(const analysis::Footprint& whole) {
  const auto needsLimit = [](const Access& access) {
    return access.knowledge == Knowledge::unknownOffset ||
           (access.knowledge == Knowledge::bounded && access.loose);
  };
  for (const Access& access : whole.accesses) {
    const std::optional<RangeSet> allocations = needsLimit(access) ? allocationsOf(access) : std::nullopt;
    if (allocations &&
        (access.knowledge != Knowledge::bounded || !(coverOf(access.may) - *allocations).empty())) {
      confined_[access.site] = confined_[access.site] | *allocations;
    }
  }
  // The same instruction may be reached in another way, and the check must let that pass too.
  for (const Access& access : whole.accesses) {
    const auto limit = confined_.find(access.site);
    if (limit == confined_.end()) continue;
    const std::optional<RangeSet> allocations = needsLimit(access) ? allocationsOf(access) : std::nullopt;
    if (allocations || access.knowledge == Knowledge::bounded) {
      limit->second = limit->second | allocations.value_or(RangeSet(coverOf(access.may).hull()));
    } else {
      confined_.erase(limit);
    }
  }
}

Share Planner::shareOf(const Box& box, const analysis::Footprint& footprint) const {
  Share share{.box = box, .instructions = footprint.instructions};
  std::vector<Range> read(request_.alsoReads.begin(), request_.alsoReads.end());
  std::vector<Range> written;
  for (const Access& access : footprint.accesses) {
    RangeSet may = access.knowledge == Knowledge::bounded ? coverOf(access.may) : RangeSet({0, UINT64_MAX});
    if (const auto limit = confined_.find(access.site); limit != confined_.end())
      may = may - (may - limit->second);
    const bool outside = !may.empty() && !request_.arena.contains(may.hull());
    may = may & request_.arena;
    if (access.reads) {
      read.insert(read.end(), may.begin(), may.end());
      share.readsOutside |= outside;
    }
    if (access.writes) {
      written.insert(written.end(), may.begin(), may.end());
      share.writesOutside |= outside;
      share.must.insert(share.must.end(), access.must.begin(), access.must.end());
    }
  }
  share.read = RangeSet::unionOf(std::move(read));
  share.written = RangeSet::unionOf(std::move(written));
  return share;
}

std::vector<Share> Planner::cut(int axis) const {
  const std::uint64_t extent = request_.grid[axis];
  const std::uint64_t count = std::min<std::uint64_t>(request_.devices, extent);
  std::vector<Share> shares;
  for (std::uint64_t index = 0; index < count; ++index) {
    Box box{.end = request_.grid};
    box.begin[axis] = static_cast<std::uint32_t>(extent * index / count);
    box.end[axis] = static_cast<std::uint32_t>(extent * (index + 1) / count);
    shares.push_back(shareOf(box, request_.footprint(box)));
    if (!independent(shares)) return {};
  }
  return shares;
}

// Compares the last share with the others. A thread block that reads what another writes, with nothing to
// order the two, may see the old value on one GPU as well.
bool Planner::independent(const std::vector<Share>& shares) const {
  const Share& last = shares.back();
  return !last.writesOutside && std::none_of(shares.begin(), shares.end() - 1, [&](const Share& other) {
    return last.written.overlaps(other.written) ||
           (request_.communicates &&
            (last.written.overlaps(other.read) || other.written.overlaps(last.read)));
  });
}

LaunchPlan Planner::assemble(const std::vector<Share>& shares) const {
  LaunchPlan plan;
  RangeSet read;
  for (const Share& share : shares) {
    plan.parts.push_back({share.box, share.read | share.written, share.written, share.instructions});
    plan.goesOutside |= share.readsOutside || share.writesOutside;
    plan.overwritten = plan.overwritten | (coreOf(share.must) & request_.arena);
    read = read | share.read;
  }
  plan.overwritten = plan.overwritten - read;

  for (const auto& [site, allowed] : confined_) {
    RangeCheck& check = plan.checks.emplace_back(RangeCheck{.site = site});
    for (const Range range : allowed) {
      const Bounds bounds{range.begin, range.end};
      const auto slot = std::find(plan.bounds.begin(), plan.bounds.end(), bounds);
      check.slots.push_back(static_cast<std::uint32_t>(slot - plan.bounds.begin()));
      if (slot == plan.bounds.end()) plan.bounds.push_back(bounds);
    }
  }
  return plan;
}

LaunchPlan Planner::plan() {
  const Box grid{.end = request_.grid};
  const analysis::Footprint footprint = request_.footprint(grid);
  confine(footprint);
  const Share whole = shareOf(grid, footprint);
  LaunchPlan best = assemble({whole});
  const bool bound = whole.writesOutside || (whole.readsOutside && !request_.outsideIsPortable);
  if (request_.mode == SplitMode::never || request_.devices == 1 || bound) return best;

  const CostModel model(best.parts.front(), request_);
  const bool mustSplit = request_.mode == SplitMode::always || !model.fitsOneDevice();
  if (!mustSplit && !model.couldGain()) return best;
  for (int axis = 2; axis >= 0 && !model.isIdeal(best); --axis) {
    const std::vector<Share> shares = request_.grid[axis] > 1 ? cut(axis) : std::vector<Share>{};
    if (shares.empty()) continue;
    LaunchPlan candidate = assemble(shares);
    candidate.why.rung = Rung::disjoint;
    candidate.why.tiles[axis] = candidate.why.devices = static_cast<std::uint32_t>(shares.size());
    if (mustSplit ? model.spreadsBetter(candidate, best) : model.seconds(candidate) < model.seconds(best)) {
      best = std::move(candidate);
    }
  }
  return best;
}

}  // namespace

LaunchPlan makePlan(const PlanRequest& request) {
  return Planner(request).plan();
}

}  // namespace adsm::partition
