#include "protocols/adaptive/sweeps.hpp"

#include <cstdlib>
#include <utility>

namespace adsm::protocols {
namespace {

constexpr std::size_t mostSweeps = 256;  // at once in one object: one for each thread, say
constexpr std::uint64_t hugePage = std::uint64_t{2} << 20;
constexpr std::uint64_t worthReadingAhead = 256 << 10;
constexpr std::uint64_t denseShare = 4;  // a block opens whole once one page in this many has faulted

// The distance to open up to, after a fault at the distance `from`. `share` divides the slack.
std::uint64_t reach(const Sweep& sweep, std::uint64_t from, std::uint64_t room, std::uint64_t page,
                    std::uint64_t share) {
  const auto [reachedBefore, openedBefore] = sweep.earlier;
  const std::uint64_t fresh = from < openedBefore ? from : from - openedBefore;
  // Scattered accesses often hit two or three neighbouring pages by chance.
  std::uint64_t step = fresh < 4 * page ? std::max(fresh, page) : 4 * fresh;
  // The last page is held back, here and at the object's end: its fault proves that the CPU got there.
  std::uint64_t stop = room - page;
  if (from + page < reachedBefore) {
    stop = std::min(stop, reachedBefore - page);
    if (sweep.earlierRuns >= 2) step = stop;
  } else if (from < openedBefore) {
    step = (openedBefore - from) / 2;
  }
  step = std::min(step, slack(from + sweep.earlierRuns * reachedBefore) / share);

  // Long steps end on the border of a huge page, which protecting a part of would break up.
  const std::uint64_t unit = step >= hugePage ? hugePage : page;
  const std::uint64_t end = sweep.descending ? 0 - (sweep.origin - from - step) : sweep.origin + from + step;
  return std::max(from + page, std::min(from + step - end % unit, stop));
}

}  // namespace

Sweeps::Guess Sweeps::onFault(const adsmFault& fault, std::uint64_t page) {
  const std::uint64_t first = fault.address / page * page;
  const adsmRange touched{first, first + page};
  const auto stride = static_cast<std::int64_t>(fault.address - std::exchange(lastAddress_, fault.address));
  strides_ = std::exchange(stride_, stride) == stride ? strides_ + 1 : 0;

  Sweep* sweep = continued(touched);
  if (sweep == nullptr) {
    Guess guess{.now = touched, .sweep = &start(touched)};
    if (strides_ != 0 && static_cast<std::uint64_t>(std::abs(stride)) > page) {
      guess.stride = stride;
      guess.strides = strides_;
    } else if (++hits_[fault.block.begin] > sizeOf(fault.block) / page / denseShare + 1) {
      guess.now = fault.block;
    }
    return guess;
  }

  const std::uint64_t from = sweep->now.opened;
  const std::uint64_t room = sweep->descending ? sweep->origin - fault.object.begin
                                               : (fault.object.end - sweep->origin + page - 1) / page * page;
  // A reader's slack is shared between what opens now and what is fetched ahead.
  const std::uint64_t share = fault.isWrite != 0 ? 1 : 2;
  const std::uint64_t to = reach(*sweep, from, room, page, share);
  sweep->now = {from + page, to};
  Guess guess{.now = sweep->between(from, to), .sweep = sweep};
  const bool mayEndHere = sweep->earlier.reached <= to && to <= sweep->earlier.opened;
  if (share > 1 && to - from >= worthReadingAhead && !mayEndHere) {
    guess.next = sweep->between(to, reach(*sweep, to, room, page, share));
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
    sweep.earlierRuns = before.runs();
  }
  return current_.emplace_back(sweep);
}

void Sweeps::retire(const Sweep& sweep) {
  if (sweep.now.opened > sweep.now.reached) typical_ = sweep.now;
}

void Sweeps::finish() {
  if (!active()) return;
  for (const Sweep& sweep : current_) retire(sweep);
  finished_ = std::exchange(current_, {});
  hits_.clear();
}

}  // namespace adsm::protocols
