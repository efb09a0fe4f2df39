// Where threads wait for each other: barriers, and the collectives of a warp.
#include <algorithm>

#include "libadsm/vgpu/engine/thread_block.hpp"

namespace adsm::vgpu {
namespace {

using Row = AdsmU32[adsmLanes];

constexpr auto laneBits = [] {
  std::array<LaneMask, adsmLanes> bits{};
  for (int lane = 0; lane < adsmLanes; ++lane) bits[lane] = 1U << lane;
  return bits;
}();

// Written so that it vectorises.
LaneMask lanesWith(const Row& row, std::uint32_t value) {
  LaneMask same = 0;
  for (int lane = 0; lane < adsmLanes; ++lane) same |= laneBits[lane] & -LaneMask{row[lane] == value};
  return same;
}

// A lane that takes no part gives 0.
void shuffle(Warp& warp, LaneMask lanes) {
  if (lanes == ~0U) {
#pragma GCC unroll 8
    for (int lane = 0; lane < adsmLanes; ++lane)
      warp.result[lane] = warp.value[warp.selector[lane] % adsmLanes];
    return;
  }
  forEachLane(lanes, [&](int lane) {
    const unsigned source = warp.selector[lane] % adsmLanes;
    warp.result[lane] = (lanes >> source & 1) != 0 ? warp.value[source] : 0;
  });
}

std::uint32_t barrierNumber(const Warp& warp, const Step& step, int lane) {
  return step.barrierVaries ? warp.selector[lane] : step.barrier;
}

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
  const int first = std::countr_zero(lanes);
  const auto giveAll = [&](std::uint32_t result, LaneMask secondIsTrue = 0) {
    forEachLane(lanes, [&](int lane) {
      warp.result[lane] = result;
      warp.selector[lane] = (secondIsTrue >> lane & 1) * adsmLanes;
    });
  };
  const auto votes = [&] { return lanesWith(warp.value, 1) & lanes; };
  const auto allAgree = [&] { return lanesLike(warp, lanes, first) == lanes; };
  switch (collective) {
    case Collective::sync: return;
    case Collective::shuffle: return shuffle(warp, lanes);
    case Collective::all: return giveAll(votes() == lanes ? 1 : 0);
    case Collective::any: return giveAll(votes() != 0 ? 1 : 0);
    case Collective::uniform: return giveAll(allAgree() ? 1 : 0);
    case Collective::ballot: return giveAll(votes());
    case Collective::matchAny:
      return forEachLane(lanes, [&](int lane) { warp.result[lane] = lanesLike(warp, lanes, lane); });
    case Collective::matchAll: return allAgree() ? giveAll(lanes, lanes) : giveAll(0);
    case Collective::elect: return giveAll(first, 1U << first);
    default: break;
  }
  std::uint32_t result = warp.value[first];
  forEachLane(lanes & (lanes - 1), [&](int lane) { result = combine(collective, result, warp.value[lane]); });
  giveAll(result);
}

}  // namespace

LaneMask lanesLike(const Warp& warp, LaneMask lanes, int lane) {
  return lanes & lanesWith(warp.value, warp.value[lane]) & lanesWith(warp.selector, warp.selector[lane]);
}

// The usual case: the lanes wait for each other, and for no more.
bool ThreadBlock::meetAtOnce(Warp& warp, const Step& step, LaneMask lanes) {
  const LaneMask members = warp.members[std::countr_zero(lanes)];
  if ((members & warp.live) != lanes || (lanes & ~lanesWith(warp.members, members)) != 0) return false;
  computeResults(warp, step.collective, lanes);
  return true;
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
      const LaneMask group = alike & lanesWith(warp.members, members);
      rest &= ~group;
      if (!evenIfIncomplete && (members & warp.live & ~group) != 0 && (members & group) != 0) continue;
      computeResults(warp, step.collective, group);
      released |= group;
    }
  }
  release(warp, released);
}

// A barrier counts warps. One arrives when all its threads that have not ended are there.
void ThreadBlock::gatherAtBarrier(Warp& warp) {
  LaneMask arrived = 0;
  for (const Path& path : warp.waiting) {
    const Path& first = warp.waiting.items[0];
    const Step& step = program_.steps[path.step];
    if (step.exit != Exit::barrier ||
        barrierNumber(warp, step, std::countr_zero(path.lanes)) !=
            barrierNumber(warp, program_.steps[first.step], std::countr_zero(first.lanes))) {
      return;
    }
    arrived |= path.lanes;
  }
  if (arrived == 0 || arrived != warp.live) return;
  const Path first = warp.waiting.items[0];
  release(warp, arrived);
  arriveAtBarrier(warp, first.step, std::countr_zero(first.lanes));
}

// The warp's paths are already past the barrier. It is the whole warp that is held back.
void ThreadBlock::arriveAtBarrier(Warp& warp, std::uint32_t position, int lane) {
  const Step& step = program_.steps[position];
  const std::uint32_t number = barrierNumber(warp, step, lane);
  if (number >= barriers_.size())
    failAt(warp, lane, KernelFailure::Kind::trap, "there is no barrier %u", number);
  Barrier& barrier = barriers_[number];
  busyBarriers_ |= 1U << number;
  barrier.threads = step.barrierVaries ? warp.members[lane] : step.barrierThreads;
  ++barrier.arrivals;
  if (step.collective != Collective::arrive) {
    warp.barrierStep = position;
    barrier.waitingWarps |= 1U << warp.index;
    blockedWarps_ |= 1U << warp.index;
  }
  if (step.collective != Collective::sync && step.collective != Collective::arrive) {
    barrier.votes += std::popcount(lanesWith(warp.value, 1) & warp.live);
    barrier.voters += std::popcount(warp.live);
  }
  openBarrierIfFull(number);
}

void ThreadBlock::openBarrierIfFull(std::uint32_t number) {
  Barrier& barrier = barriers_[number];
  const bool hasItsCount = barrier.threads != 0 && barrier.arrivals * adsmLanes >= barrier.threads;
  if (barrier.waitingWarps != liveWarps_ && !hasItsCount) return;
  forEachLane(barrier.voters != 0 ? barrier.waitingWarps : 0, [&](int index) {
    Warp& warp = warps_[index];
    const Collective collective = program_.steps[warp.barrierStep].collective;
    const bool holds = collective == Collective::all ? barrier.votes == barrier.voters : barrier.votes != 0;
    std::ranges::fill(warp.result, collective == Collective::count ? barrier.votes : std::uint32_t{holds});
  });
  blockedWarps_ &= ~barrier.waitingWarps;
  busyBarriers_ &= ~(1U << number);
  barrier = {};
}

// A mask that names a lane that never comes is an error that GPUs mostly let pass. So do we, unless checking.
void ThreadBlock::breakDeadlock() {
  const std::uint32_t stuck = liveWarps_ & ~blockedWarps_;
  for (Warp& warp : warps_) {
    if (program_.checking || (stuck >> warp.index & 1) == 0) continue;
    meetInWarp(warp, true);
    if (warp.hasWork()) return;
  }
  const Warp& warp = warps_[std::countr_zero(stuck != 0 ? stuck : liveWarps_)];
  const Path& path = warp.waiting.items[0];
  const Step& step = program_.steps[stuck != 0 ? path.step : warp.barrierStep];
  failAt(warp, std::countr_zero(stuck != 0 ? path.lanes : warp.live), KernelFailure::Kind::deadlock,
         "deadlock: it waits at the %s at PTX line %u for threads that wait elsewhere",
         step.exit == Exit::barrier ? "barrier" : "warp instruction", step.line);
}

}  // namespace adsm::vgpu
