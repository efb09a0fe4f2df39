#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

namespace adsm::os {

// Waits briefly for another thread without sleeping, since waking a thread on an idle core takes longer than
// a short task does. Where that keeps failing, as when no core is free, it tries less and less often. Safe in
// a signal handler.
class Spinner {
 public:
  // False if `done` has not come true, and the caller should sleep.
  template <typename Predicate>
  bool spinUntil(const Predicate& done) {
    if (turnsToSkip_.fetch_sub(1, std::memory_order_relaxed) > 0) return false;
    const auto deadline = std::chrono::steady_clock::now() + patience;
    bool succeeded = false;
    while (!(succeeded = done()) && std::chrono::steady_clock::now() < deadline) {
    }
    failures_ = succeeded ? 0 : std::min(failures_ + 1, mostFailures);
    turnsToSkip_ = (1 << failures_) / 4;
    return succeeded;
  }

 private:
  static constexpr std::chrono::microseconds patience{60};
  static constexpr int mostFailures = 8;

  std::atomic<int> turnsToSkip_ = 0, failures_ = 0;
};

}  // namespace adsm::os
