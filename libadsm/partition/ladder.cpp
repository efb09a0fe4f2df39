#include "libadsm/partition/ladder.hpp"

#include <bit>
#include <set>

#include "libadsm/partition/cost.hpp"
#include "libadsm/partition/cover.hpp"

namespace adsm::partition {
namespace {

constexpr unsigned widestMerge = 16;

struct Obstacle {
  const char* cause;
  std::optional<ptx::Site> site;
};

// A range that several devices write.
struct Contest {
  Range bytes;
  Combiner combiner;
};

// Solid ranges that hold the set, and not many.
RangeSet solid(const StridedSet& set) {
  constexpr std::size_t mostRanges = 32;
  RangeSet spans = set.spans();
  return spans.count() <= mostRanges ? spans : RangeSet(set.hull());
}

ptx::Type bitsOfWidth(unsigned bytes) {
  using enum ptx::Type;
  return std::array{b8, b16, b32, b64, b128}[std::countr_zero(bytes)];
}

class Ladder {
 public:
  Ladder(const PlanRequest& request, const Survey& survey, const Cut& cut,
         std::span<const Allocation> allocations)
      : request_(request),
        survey_(survey),
        cut_(cut),
        allocations_(allocations.begin(), allocations.end()),
        live_(bytesOf(allocations)),
        plan_(survey.emptyPlan()) {
    const StridedSet nothingThere = StridedSet(request.arena()) - live_;
    for (const Share& share : cut.shares) {
      writtenTwice_ = writtenTwice_ | (written_ & share.written);
      crossed_ = crossed_ | (written_ & share.touched) | (touched_ & share.written);
      written_ = written_ | share.written;
      touched_ = touched_ | share.touched;
      for (const Touch& touch : share.touches) touches_.push_back(&touch);
    }
    crossed_ = crossed_ - nothingThere;
  }

  LaunchPlan climb() {
    for (std::size_t index = 0; index < cut_.shares.size(); ++index)
      plan_.parts.push_back(survey_.partFor(cut_.shares[index], cut_.devices[index].index));
    plan_.why.rung = Rung::disjoint;

    std::optional<Obstacle> obstacle = narrowAllocations();
    if (!obstacle) obstacle = privatise();
    if (!obstacle) obstacle = findConversation();
    for (const Allocation& allocation : allocations_) {
      if (!obstacle) obstacle = place(allocation);
    }
    if (obstacle) return {.why = {.obstacle = obstacle->cause, .site = obstacle->site}};

    std::vector<analysis::StridedRange> must;
    std::vector<StridedSet> needed;
    for (const Share& share : cut_.shares) {
      must.insert(must.end(), share.must.begin(), share.must.end());
      needed.push_back(share.read);
    }
    // Copies are compared with their twin, so they must all start from the same bytes.
    for (const LaunchPlan::Merge& merge : plan_.merges) needed.emplace_back(merge.bytes);
    plan_.overwritten = (coreOf(std::move(must)) & live_) - StridedSet::unionOf(std::move(needed));
    return std::move(plan_);
  }

 private:
  const Touch* findTouch(const StridedSet& bytes, const auto& predicate) const {
    const auto found = std::ranges::find_if(
        touches_, [&](const Touch* touch) { return predicate(*touch) && touch->may.overlaps(bytes); });
    return found != touches_.end() ? *found : nullptr;
  }

  void reach(Rung rung) { plan_.why.rung = std::max(plan_.why.rung, rung); }

  // A kernel that follows loaded pointers may touch every allocation. Then only those that need a rung of
  // their own are looked at.
  std::optional<Obstacle> narrowAllocations() {
    constexpr std::size_t mostAllocations = 256;
    if (allocations_.size() <= mostAllocations) return std::nullopt;
    const RangeSet contested = crossed_.spans();
    std::erase_if(allocations_,
                  [&](const Allocation& each) { return contested.overlapping(each.bytes).empty(); });
    if (allocations_.size() <= mostAllocations) return std::nullopt;
    const Touch* write = findTouch(crossed_, [](const Touch& touch) { return touch.writes; });
    return Obstacle{"this access may write to too many allocations to merge them all", write->site};
  }

  // Nobody can tell in what order, or where, such atomics are done, as long as nothing else looks at them.
  std::optional<Obstacle> privatise() {
    std::map<Combiner, std::vector<StridedSet>> reduced;
    for (const Touch* touch : touches_) {
      if (touch->kind.reduction) reduced[*touch->kind.reduction].push_back(touch->may);
    }
    for (auto& [combiner, sets] : reduced) {
      const StridedSet contested = StridedSet::unionOf(std::move(sets)) & crossed_;
      for (const Allocation& allocation : allocations_) {
        const unsigned width = ptx::sizeOf(combiner.type);
        for (const Range span : solid(contested & StridedSet(allocation.bytes))) {
          const StridedSet bytes(span.roundedOut(width) & allocation.bytes);
          const auto differs = [&, own = combiner](const Touch& touch) {
            return touch.kind.reduction != own;
          };
          if (const Touch* other = findTouch(bytes, differs)) {
            return Obstacle{"this access may see an atomic of another thread block", other->site};
          }
          addMerges({bytes.hull().roundedIn(width), combiner});
          crossed_ = crossed_ - bytes;
          writtenTwice_ = writtenTwice_ - bytes;
          reach(Rung::privatised);
        }
      }
    }
    return std::nullopt;
  }

  // With nothing to order them, a thread block may miss what another writes on one GPU as well. Iterations of
  // one thread may not.
  std::optional<Obstacle> findConversation() const {
    if (crossed_.empty()) return std::nullopt;
    if (const Touch* signal = findTouch(crossed_, [](const Touch& touch) { return touch.kind.signals; })) {
      return Obstacle{"its thread blocks may talk to each other through this access", signal->site};
    }
    if (survey_.byIteration()) return Obstacle{"its iterations may depend on each other"};
    if (const auto fence = survey_.form().fence()) {
      return Obstacle{"its thread blocks may talk to each other across this fence", fence};
    }
    return std::nullopt;
  }

  std::optional<Obstacle> place(const Allocation& allocation) {
    std::vector<Contest> contests;
    const std::optional<Obstacle> unmergeable = findContests(allocation.bytes, contests);
    if (canRoute(allocation.bytes) && (unmergeable || prefersRoute(allocation, contests))) {
      route(allocation);
      return std::nullopt;
    }
    for (const Contest& contest : contests) {
      addMerges(contest);
      reach(Rung::merged);
    }
    const StridedSet bytes(allocation.bytes);
    if (allocation.layout.replicated && !cut_.saveMemory && !written_.overlaps(bytes)) {
      for (LaunchPlan::Part& part : plan_.parts) part.touched = part.touched | bytes;
    }
    return unmergeable;
  }

  // A merge takes or leaves whole elements. If they are wider than a store, it loses that of a neighbour; if
  // narrower, it can mix two racing stores into a value that nobody wrote.
  std::optional<Obstacle> findContests(Range allocation, std::vector<Contest>& contests) const {
    RangeSet spans;
    for (const Range span : solid(writtenTwice_ & StridedSet(allocation))) spans.append(span);
    for (const Range span : spans) {
      const StridedSet bytes(span);
      unsigned width = widestMerge;
      for (const Touch* touch : touches_) {
        if (touch->writes && touch->may.overlaps(bytes)) width = std::min(width, touch->kind.storeBytes);
      }
      const auto misfits = [&](const Touch& touch) {
        return touch.kind.signals ||
               (touch.writes && (touch.kind.storeBytes == 0 || touch.kind.storeBytes < width ||
                                 touch.kind.elementBytes > width));
      };
      const Range rounded = span.roundedOut(std::max(width, 1U));
      if (const Touch* misfit = findTouch(StridedSet(rounded), misfits)) {
        return Obstacle{
            "several devices may write here, with no peer mapping and no one width to merge their copies at",
            misfit->site};
      }
      contests.push_back({rounded & allocation.roundedIn(width), {.type = bitsOfWidth(width)}});
    }
    return std::nullopt;
  }

  void addMerges(const Contest& contest) {
    constexpr std::uint64_t smallestShare = 64 << 10;
    const StridedSet bytes(contest.bytes);
    std::vector<int> writers;
    std::uint32_t all = 0;
    for (std::size_t index = 0; index < cut_.shares.size(); ++index) {
      if (!cut_.shares[index].written.overlaps(bytes)) continue;
      LaunchPlan::Part& part = plan_.parts[index];
      part.touched = part.touched | bytes;
      part.written = part.written | bytes;
      writers.push_back(part.device);
      all |= 1U << part.device;
    }
    if (writers.size() < 2) return;
    const std::uint64_t share = std::max(smallestShare, evenShare(contest.bytes.size(), writers.size()));
    std::uint64_t begin = contest.bytes.begin;
    for (const int owner : writers) {
      const Range owned = Range{begin, begin + share} & contest.bytes;
      if (!owned.empty()) plan_.merges.push_back({owned, contest.combiner, owner, all & ~(1U << owner)});
      begin += share;
    }
    plan_.why.mergedBytes += contest.bytes.size() * (writers.size() - 1);
  }

  // Every access to it must take the detour, or a thread would not see its own stores.
  bool canRoute(Range allocation) const {
    constexpr std::size_t mostRoutes = 8;
    std::uint32_t all = 0;
    for (const DeviceModel& device : cut_.devices) all |= 1U << device.index;
    const StridedSet bytes(allocation), others = live_ - bytes;
    const auto staysLocal = [&](const Touch& touch) {
      return !touch.kind.routable || touch.may.overlaps(others);
    };
    return std::ranges::all_of(cut_.devices,
                               [&](const auto& device) { return (all & ~device.peers) == 0; }) &&
           plan_.routes.size() < mostRoutes && allocation.size() <= RouteTable::largestAllocation &&
           request_.values.arguments.size() <= RouteTable::mostArgumentBytes &&
           findTouch(bytes, staysLocal) == nullptr;
  }

  std::uint64_t blockBytesOf(const Allocation& allocation) const {
    const bool hinted = allocation.layout.blockBytes != 0 && !cut_.saveMemory;
    return hinted ? allocation.layout.blockBytes : evenShare(allocation.bytes.size(), cut_.devices.size());
  }

  StridedSet blocksOf(const Allocation& allocation, std::size_t owner) const {
    const std::uint64_t block = blockBytesOf(allocation), period = block * cut_.devices.size();
    const analysis::StridedRange dealt{
        allocation.bytes.begin + owner * block, block, {{period, allocation.bytes.size() / period + 2}}};
    return StridedSet(dealt) & StridedSet(allocation.bytes);
  }

  double remoteBytes(const StridedSet& bytes) const {
    double executions = 0;
    for (const Touch* touch : touches_) executions += touch->may.overlaps(bytes) ? touch->executions : 0;
    return executions * bytesPerRemoteAccess * (1 - 1 / static_cast<double>(cut_.devices.size()));
  }

  bool prefersRoute(const Allocation& allocation, const std::vector<Contest>& contests) const {
    const StridedSet bytes(allocation.bytes), used = touched_ & bytes;
    std::uint64_t copies = 0, mapped = 0;
    bool inPlace = true;
    for (std::size_t index = 0; index < cut_.shares.size(); ++index) {
      const StridedSet own = cut_.shares[index].touched & bytes;
      copies += own.bytes();
      mapped += own.bytesInChunks(request_.chunkBytes);
      inPlace = inPlace && (allocation.layout.blockBytes == 0 || (own - blocksOf(allocation, index)).empty());
    }
    if (cut_.saveMemory) {
      return mapped > used.bytesInChunks(request_.chunkBytes) + 2 * request_.chunkBytes * cut_.shares.size();
    }
    if (allocation.layout.replicated) return false;
    if (allocation.layout.blockBytes != 0) return !inPlace;
    // Private copies go out and come back at each launch. Replicas stay until they are stale.
    const auto extra = static_cast<double>(copies - used.bytes());
    const double local = contests.empty() ? extra / launchesPerReplica : 2 * extra;
    return extra > 0 && remoteBytes(bytes) <= local;
  }

  void route(const Allocation& allocation) {
    const StridedSet bytes(allocation.bytes);
    std::set<ptx::Site> sites;
    for (const Touch* touch : touches_) {
      if (touch->site && touch->may.overlaps(bytes)) sites.insert(*touch->site);
    }
    for (const ptx::Site site : sites)
      plan_.variant.detours.push_back({site, static_cast<std::uint32_t>(plan_.routes.size())});

    LaunchPlan::Route route{allocation.bytes, blockBytesOf(allocation)};
    for (std::size_t index = 0; index < plan_.parts.size(); ++index) {
      LaunchPlan::Part& part = plan_.parts[index];
      const StridedSet owned = blocksOf(allocation, index);
      route.owners.push_back({part.device, touched_ & owned, written_ & owned});
      part.touched = part.touched - bytes;
      part.written = part.written - bytes;
    }
    plan_.variant.leaveRoomFor(request_.values.block.volume());
    plan_.routes.push_back(std::move(route));
    plan_.why.remoteBytes += static_cast<std::uint64_t>(std::min(remoteBytes(bytes), 0x1p56));
    reach(Rung::remote);
  }

  const PlanRequest& request_;
  const Survey& survey_;
  const Cut& cut_;
  std::vector<Allocation> allocations_;
  StridedSet live_, touched_, written_, writtenTwice_;
  StridedSet crossed_;  // written by one share, and touched by another
  std::vector<const Touch*> touches_;
  LaunchPlan plan_;
};

}  // namespace

StridedSet bytesOf(std::span<const Allocation> allocations) {
  RangeSet bytes;
  for (const Allocation& allocation : allocations) bytes.append(allocation.bytes);
  return StridedSet(bytes);
}

LaunchPlan climbLadder(const PlanRequest& request, const Survey& survey, const Cut& cut,
                       std::span<const Allocation> allocations) {
  return Ladder(request, survey, cut, allocations).climb();
}

}  // namespace adsm::partition
