#include "libadsm/trace/stopwatch.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>

#include "libadsm/driver/clock.hpp"
#include "libadsm/trace/timeline.hpp"
#include "os/process.hpp"

namespace adsm::trace {
namespace {

std::atomic<std::uint64_t> origin = 0;
std::array<std::atomic<std::uint64_t>, static_cast<int>(Activity::none)> totals{};

struct ThreadState {
  std::uint64_t counted = 0;
  std::int32_t depth = 0, id = 0;
};
[[gnu::tls_model("initial-exec")]] thread_local ThreadState thisThread;

std::uint64_t reading() {
  return driver::clock::modelled != nullptr
             ? driver::clock::moment()
             : std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::uint64_t excess(std::uint64_t value, std::uint64_t over) {
  return value - std::min(value, over);
}

}  // namespace

std::uint64_t now() {
  return excess(reading(), origin.load(std::memory_order_relaxed));
}

void startClock() {
  origin = reading();
  for (std::atomic<std::uint64_t>& total : totals) total = 0;
}

std::uint64_t nanosecondsIn(Activity activity) {
  return totals.at(static_cast<int>(activity));
}

Span::Span(Activity activity, const char* name, std::uint64_t amount)
    : activity_(activity == Activity::wait && thisThread.depth == 0 ? Activity::none : activity),
      showEvenIfBrief_(name != nullptr),
      name_(name),
      amount_(amount) {
  if (activity_ == Activity::none) return;
  ++thisThread.depth;
  countedBefore_ = thisThread.counted;
  start_ = now();
}

Span::~Span() {
  if (activity_ == Activity::none) return;
  const std::uint64_t duration = excess(now(), start_);
  const std::uint64_t own = excess(duration, thisThread.counted - countedBefore_);
  totals[static_cast<int>(activity_)].fetch_add(own, std::memory_order_relaxed);
  thisThread.counted += own;
  --thisThread.depth;

  constexpr std::uint64_t worthShowing = 20'000;
  if (timeline == nullptr || (!showEvenIfBrief_ && own < worthShowing)) return;
  if (thisThread.id == 0) thisThread.id = os::threadId();
  timeline->add({.name = name_ != nullptr ? name_ : "a call",
                 .track = {.kind = Track::Kind::thread, .thread = thisThread.id},
                 .start = start_,
                 .duration = duration,
                 .amount = amount_});
}

}  // namespace adsm::trace
