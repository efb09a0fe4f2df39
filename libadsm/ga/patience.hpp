#pragma once

#include <chrono>
#include <thread>

namespace adsm::ga {

using Clock = std::chrono::steady_clock;

// The pause in a loop that waits for another rank. Ranks may outnumber the cores, so it always gives way, and
// after a while it sleeps.
class Patience {
 public:
  explicit Patience(Clock::duration awake = std::chrono::milliseconds(5)) : awake_(awake) {}

  void renew() { since_ = {}; }
  void pause() {
    const Clock::time_point now = Clock::now();
    if (since_ == Clock::time_point{}) since_ = now;
    if (now - since_ < awake_) return std::this_thread::yield();
    std::this_thread::sleep_for(
        std::min<Clock::duration>((now - since_) / 256, std::chrono::microseconds(250)));
  }

 private:
  Clock::duration awake_;
  Clock::time_point since_;
};

}  // namespace adsm::ga
