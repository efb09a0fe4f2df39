#include "libadsm/trace/timeline.hpp"

#include <algorithm>
#include <span>

#include "libadsm/driver/error.hpp"
#include "os/sparse_memory.hpp"

namespace adsm::trace {

Timeline::Timeline() : events_(reinterpret_cast<Event*>(os::mapSparse(capacity * sizeof(Event)))) {
  if (events_ == nullptr) throw Error(adsmErrorOutOfMemory, "out of addresses (is ulimit -v set?)");
}

void Timeline::add(const Event& event) {
  constexpr std::uint64_t half = capacity / 2;
  const std::uint64_t number = added_.fetch_add(1, std::memory_order_relaxed);
  events_[number < half ? number : half + number % half] = event;
}

void Timeline::forEach(const std::function<void(const Event&)>& visit) const {
  for (const Event event : std::span(events_, std::min(added_.load(), capacity))) {
    // A thread that is still running may have taken a place and not yet filled it.
    if (event.name != nullptr) visit(event);
  }
}

}  // namespace adsm::trace
