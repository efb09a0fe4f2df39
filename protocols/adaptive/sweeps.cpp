#include "protocols/adaptive/sweeps.hpp"

#include <cstdlib>
#include <utility>

namespace adsm::protocols {
namespace {

constexpr std::size_t mostSweeps = 256;  // at once in one object: one for each thread, say
constexpr std::uint64_t worthReadingAhead = 256 << 10;
constexpr std::uint64_t brief = 256 << 10;  // a fault takes longer than moving this much
constexpr std::uint64_t denseShare = 4;     // a block opens whole once one page in this many has faulted

// The distance to open up to, after a fault at the distance `from`. `share` divides the slack.
std::uint64_t reach(const Sweep& sweep, std::uint64_t from, std::uint64_t room, std::uint64_t page,
                    std::uint64_t share) {
  const bool followsLonger = from >= sweep.earlier.opened && sweep.longer.reached > sweep.earlier.opened;
  const auto [reachedBefore, openedBefore] = followsLonger ? sweep.longer : sweep.earlier;
  const std::uint64_t fresh = from < openedBefore ? from : from - openedBefore;
  // Scattered accesses often hit two or three neighbouring pages by chance.
  std::uint64_t step = fresh < 4 * page ? std::max(fresh, page) : 4 * fresh;
  // The last page is held back, here and at the object's end: its fault proves that the CPU got there.
  std::uint64_t stop = room - page;
  if (from + page < reachedBefore) {
    stop = std::min(stop, reachedBefore - page);
    if (sweep.earlierRuns >= 2 && !followsLonger) step = stop;
  } else if (from < openedBefore) {
    step = (openedBefore - from) / 2;
  }
  step = std::min(step, slack(from + sweep.earlierRuns * reachedBefore) / share);

  // Long steps end on the border of a huge page, which protecting a part of would break up.
  const std::uint64_t unit = step >= hugePage ? hugePage : page;
  const std::uint64_t end = sweep.descending ? 0 - (sweep.origin - from - step) : sweep.origin + from + step;
  return std::max(from + page, std::min(from + step - end % unit, stop));
}

// How far it would pay to open, if the sweep goes on as it did last time, or through all of the object.
std::uint64_t hope(const Sweep& sweep, std::uint64_t from, std::uint64_t room, std::uint64_t page,
                   bool startsAtEdge) {
  const bool isKnown = sweep.earlierRuns != 0;
  const std::uint64_t end = isKnown ? sweep.earlier.reached : startsAtEdge ? room : 0;
  if (from >= end) return 0;
  // What was fetched ahead may still be on its way, so it opens in steps too.
  const std::uint64_t far = from + from / 3 + hugePage;
  const std::uint64_t border = far - ((sweep.descending ? 0 - sweep.origin : sweep.origin) + far) % hugePage;
  // One word is not yet a sweep, so more than a brief one needs a second fault.
  const bool mayBet = from == 0 ? end <= brief : from < brief;
  return std::min({end - page, border, mayBet ? border : sweep.fetched});
}

}  // namespace

Sweeps::Guess Sweeps::onFault(const adsmFault& fault, std::uint64_t page, Bets& bets,
                              std::uint64_t crossings) {
  const std::uint64_t first = fault.address / page * page;
  const adsmRange touched{first, first + page};
  const auto stride = static_cast<std::int64_t>(fault.address - std::exchange(lastAddress_, fault.address));
  strides_ = std::exchange(stride_, stride) == stride ? strides_ + 1 : 0;

  Sweep* sweep = continued(touched);
  const std::uint64_t from = sweep != nullptr ? sweep->now.opened : 0;
  bets.noteProven(sweep != nullptr ? from + page - sweep->now.reached : page);
  if (sweep == nullptr) sweep = &start(touched);
  if (from + page >= sweep->fetched) bets.win(std::exchange(sweep->staked, 0));
  if (from == 0 && !sweep->wentUpwardsBefore) {
    Guess guess{.now = touched, .sweep = sweep};
    if (strides_ != 0 && static_cast<std::uint64_t>(std::abs(stride)) > page) {
      guess.stride = stride;
      guess.strides = strides_;
    } else if (++hits_[fault.block.begin] > sizeOf(fault.block) / page / denseShare + 1) {
      guess.now = fault.block;
    }
    return guess;
  }

  const std::uint64_t room = sweep->descending ? sweep->origin - fault.object.begin
                                               : (fault.object.end - sweep->origin + page - 1) / page * page;
  // A reader's slack is shared between what opens now and what is fetched ahead.
  const std::uint64_t share = fault.isWrite != 0 ? 1 : 2;
  std::uint64_t to = from == 0 ? page : reach(*sweep, from, room, page, share);
  const bool startsAtEdge =
      sweep->descending ? sweep->origin >= fault.object.end : sweep->origin == fault.object.begin;
  const std::uint64_t hoped = hope(*sweep, from, room, page, startsAtEdge);
  const std::uint64_t stake = crossings * (hoped - std::min(hoped, std::max(to, sweep->fetched)));
  const bool isBet = hoped > to && bets.place(stake);
  if (isBet) {
    to = hoped;
    sweep->staked += stake;
  }
  sweep->now = {from + page, to};
  Guess guess{.now = sweep->between(from, to), .sweep = sweep};
  const bool mayEndHere = sweep->earlier.holds(to) || sweep->longer.holds(to);
  if (share > 1 && to - from >= worthReadingAhead && !mayEndHere) {
    const std::uint64_t next = reach(*sweep, to, room, page, share);
    if (isBet && !bets.place(next - to)) return guess;
    sweep->staked += isBet ? next - to : 0;
    guess.next = sweep->between(to, next);
  }
  return guess;
}

Sweep* Sweeps::continued(adsmRange touched) {
  const std::uint64_t page = sizeOf(touched);
  for (auto sweep = current_.rbegin(); sweep != current_.rend(); ++sweep) {
    if (sweep->now.opened == page && sweep->origin == touched.end) {
      sweep->origin += page;
      sweep->descending = true;
    }
    if (sweep->between(sweep->now.opened, sweep->now.opened + page).begin == touched.begin) return &*sweep;
  }
  return nullptr;
}

Sweep& Sweeps::start(adsmRange touched) {
  const std::uint64_t page = sizeOf(touched);
  if (current_.size() == mostSweeps) {
    // Scattered faults must not push out a long sweep that goes on among them.
    const auto shortest =
        std::ranges::min_element(current_, {}, [](const Sweep& one) { return one.now.opened; });
    retire(*shortest);
    current_.erase(shortest);
  }
  Sweep sweep{.origin = touched.begin, .now = {page, page}, .earlier = typical_};
  for (const Sweep& before : finished_) {
    if (before.between(0, page).begin != touched.begin) continue;
    sweep.earlier = before.now;
    sweep.longer = before.earlier.reached > before.now.opened ? before.earlier : before.longer;
    sweep.earlierRuns = before.runs();
    sweep.wentUpwardsBefore = !before.descending && before.now.reached > page;
    sweep.fetched = before.fetched;
    sweep.staked = before.staked;
  }
  return current_.emplace_back(sweep);
}

void Sweeps::retire(const Sweep& sweep) {
  if (sweep.now.opened > sweep.now.reached) typical_ = sweep.now;
}

void Sweeps::finish() {
  if (!active()) return;
  for (Sweep& sweep : current_) {
    sweep.fetched = 0;
    // A lost bet tells nothing of where the CPU stopped.
    if (std::exchange(sweep.staked, 0) != 0) sweep.now.opened = sweep.now.reached;
    retire(sweep);
  }
  finished_ = std::exchange(current_, {});
  hits_.clear();
}

}  // namespace adsm::protocols
