// Tells a driver that models time of what it cannot see. With any other, all of this does nothing. Safe in a
// signal handler.
#pragma once

#include <adsm/virtual.h>

#include <cstdint>

namespace adsm::driver::clock {

// Set once, before the runtime starts.
inline const adsmVirtualClock* modelled = nullptr;

inline void charge(adsmVirtualCost what, std::uint64_t amount = 1) {
  if (modelled != nullptr) modelled->charge(what, amount);
}

// To hand this thread's time to another, which then resumes at it.
inline std::uint64_t moment() {
  return modelled != nullptr ? modelled->now() : 0;
}
inline void resume(std::uint64_t moment) {
  if (modelled != nullptr) modelled->resume(moment);
}

// Until it resumes, this thread's calls are those of a thread of their own, which makes them from `moment`
// on.
inline void beginLane(std::uint64_t moment) {
  if (modelled != nullptr) modelled->beginLane(moment);
}

// Sets one of this thread's switches, for as long as it exists.
template <auto set, int value>
class Scope {
 public:
  Scope() : before_(modelled != nullptr ? (modelled->*set)(value) : 0) {}
  ~Scope() {
    if (modelled != nullptr) (modelled->*set)(before_);
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  int before_;
};
// The thread's processor time is, or is not, the program's own work.
using InProgram = Scope<&adsmVirtualClock::setProgramRuns, 1>;
using InRuntime = Scope<&adsmVirtualClock::setProgramRuns, 0>;
// Its calls only watch the run, and must not change it.
using Watching = Scope<&adsmVirtualClock::setFree, 1>;

}  // namespace adsm::driver::clock
