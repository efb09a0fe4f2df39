// Where threads wait for each other: barriers, and the collectives of a warp.
#include <algorithm>

#include "libadsm/vgpu/engine/thread_block.hpp"

namespace adsm::vgpu {
namespace {

constexpr std::uint64_t trueAsSecondResult = std::uint64_t{1} << 32;

std::uint32_t combine(Collective collective, std::uint32_t a, std::uint32_t b) {
  switch (collective) {
    case Collective::minSigned: return std::min<std::int32_t>(a, b);
    case Collective::maxSigned: return std::max<std::int32_t>(a, b);
    case Collective::minUnsigned: return std::min(a, b);
    case Collective::maxUnsigned: return std::max(a, b);
    case Collective::and_: return a & b;
    case Collective::or_: return a | b;
    case Collective::xor_: return a ^ b;
    default: return a + b;
  }
}

void computeResults(Warp& warp, Collective collective, LaneMask lanes) {
  const auto giveEach = [&](auto resultOf) {
    forEachLane(lanes, [&](int lane) { warp.result[lane] = resultOf(lane); });
  };
  const auto giveAll = [&](std::uint64_t result) { giveEach([&](int) { return result; }); };
  const int first = std::countr_zero(lanes);
  const auto allAgree = [&] { return lanesWithValue(warp, lanes, warp.value[first]) == lanes; };
  switch (collective) {
    case Collective::sync: return;
    case Collective::shuffle:
      return giveEach([&](int lane) {
        const std::uint64_t selector = warp.selector[lane];
        const unsigned source = selector % adsmLanes;
        return ((lanes >> source & 1) != 0 ? warp.value[source] : 0) | (selector / adsmLanes) << 32;
      });
    case Collective::all: return giveAll(lanesWithValue(warp, lanes, 0) == 0 ? 1 : 0);
    case Collective::any: return giveAll(lanesWithValue(warp, lanes, 1) != 0 ? 1 : 0);
    case Collective::uniform: return giveAll(allAgree() ? 1 : 0);
    case Collective::ballot: return giveAll(lanesWithValue(warp, lanes, 1));
    case Collective::matchAny:
      return giveEach([&](int lane) { return lanesWithValue(warp, lanes, warp.value[lane]); });
    case Collective::matchAll: return giveAll(allAgree() ? lanes | trueAsSecondResult : 0);
    case Collective::elect:
      return giveEach([&](int lane) { return first | (lane == first ? trueAsSecondResult : 0); });
    default: break;
  }
  std::uint32_t result = warp.value[first];
  forEachLane(lanes & (lanes - 1), [&](int lane) { result = combine(collective, result, warp.value[lane]); });
  giveAll(result);
}

}  // namespace

LaneMask lanesWithValue(const Warp& warp, LaneMask lanes, std::uint64_t value) {
  LaneMask same = 0;
  forEachLane(lanes, [&](int lane) { same |= LaneMask{warp.value[lane] == value} << lane; });
  return same;
}

void ThreadBlock::release(Warp& warp, LaneMask lanes) {
  for (Path* path = warp.waiting.end(); path-- != warp.waiting.begin();) {
    const Path released{path->frame, path->step, path->lanes & lanes};
    if (released.lanes == 0) continue;
    path->lanes &= ~lanes;
    if (path->lanes == 0) *path = warp.waiting.items[--warp.waiting.count];
    follow(warp, released, program_.steps[released.step].next);
  }
}

// Lanes meet if they wait at the same kind of instruction with the same mask, even at different places in the
// code.
void ThreadBlock::meetInWarp(Warp& warp, bool evenIfIncomplete) {
  LaneMask released = 0;
  for (const Path& path : warp.waiting) {
    const Step& step = program_.steps[path.step];
    if (step.exit != Exit::warpCollective) continue;
    LaneMask alike = 0;
    for (const Path& other : warp.waiting) {
      const Step& otherStep = program_.steps[other.step];
      if (otherStep.exit == step.exit && otherStep.collective == step.collective) alike |= other.lanes;
    }
    for (LaneMask rest = path.lanes & ~released; rest != 0;) {
      const LaneMask members = warp.members[std::countr_zero(rest)];
      LaneMask group = 0;
      forEachLane(alike, [&](int lane) { group |= LaneMask{warp.members[lane] == members} << lane; });
      rest &= ~group;
      if (!evenIfIncomplete && (members & warp.live & ~group) != 0 && (members & group) != 0) continue;
      computeResults(warp, step.collective, group);
      released |= group;
    }
  }
  release(warp, released);
}

// A barrier counts warps. One arrives when all its threads that have not ended are there.
void ThreadBlock::arriveAtBarrier(Warp& warp) {
  LaneMask arrived = 0;
  std::uint32_t number = 0;
  std::uint32_t threads = 0;
  for (const Path& path : warp.waiting) {
    const Step& step = program_.steps[path.step];
    const int lane = std::countr_zero(path.lanes);
    const std::uint32_t named = step.barrierVaries ? warp.selector[lane] : step.barrier;
    if (step.exit != Exit::barrier || (arrived != 0 && named != number)) return;
    if (named >= barriers_.size())
      failAt(warp, lane, KernelFailure::Kind::trap, "there is no barrier %u", named);
    number = named;
    threads = step.barrierVaries ? warp.members[lane] : step.barrierThreads;
    arrived |= path.lanes;
  }
  if (arrived == 0 || arrived != warp.live) return;

  Barrier& barrier = barriers_[number];
  const Collective collective = program_.steps[warp.waiting.items[0].step].collective;
  busyBarriers_ |= 1U << number;
  barrier.threads = threads;
  ++barrier.arrivals;
  if (collective == Collective::arrive) {
    release(warp, arrived);
  } else {
    barrier.waitingWarps |= 1U << warp.index;
  }
  if (collective != Collective::sync && collective != Collective::arrive) {
    barrier.votes += std::popcount(lanesWithValue(warp, arrived, 1));
    barrier.voters += std::popcount(arrived);
  }
  openBarrierIfFull(number);
}

void ThreadBlock::openBarrierIfFull(std::uint32_t number) {
  const Barrier barrier = barriers_[number];
  if (barrier.waitingWarps != liveWarps_ &&
      (barrier.threads == 0 || barrier.arrivals * adsmLanes < barrier.threads)) {
    return;
  }
  barriers_[number] = {};
  busyBarriers_ &= ~(1U << number);
  forEachLane(barrier.waitingWarps, [&](int index) {
    Warp& warp = warps_[index];
    const Collective collective = program_.steps[warp.waiting.items[0].step].collective;
    if (collective != Collective::sync) {
      const bool holds = collective == Collective::all ? barrier.votes == barrier.voters : barrier.votes != 0;
      std::ranges::fill(warp.result, collective == Collective::count ? barrier.votes : std::uint32_t{holds});
    }
    release(warp, warp.live);
  });
}

// A mask that names a lane that never comes is an error that GPUs mostly let pass. So do we, unless checking.
void ThreadBlock::breakDeadlock() {
  for (Warp& warp : warps_) {
    if (!program_.checking) meetInWarp(warp, true);
    if (warp.hasWork()) return;
  }
  const Warp& warp = warps_[std::countr_zero(liveWarps_)];
  const Path& path = warp.waiting.items[0];
  const Step& step = program_.steps[path.step];
  failAt(warp, std::countr_zero(path.lanes), KernelFailure::Kind::deadlock,
         "deadlock: it waits at the %s at PTX line %u for threads that wait elsewhere",
         step.exit == Exit::barrier ? "barrier" : "warp instruction", step.line);
}

}  // namespace adsm::vgpu
