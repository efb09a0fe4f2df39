// Puts copies and kernels on the timeline, with the times that their devices give them. Used under the
// runtime's lock.
#pragma once

#include <adsm/adsm.h>

#include <array>
#include <chrono>
#include <deque>
#include <map>
#include <vector>

#include "libadsm/trace/timeline.hpp"
#include "libadsm/transfer/queue.hpp"

namespace adsm::transfer {

class Machine;

class Timers {
 public:
  // Of all work of one name, whether or not the timeline still has it.
  struct Total {
    bool isKernel = false;
    std::uint64_t count = 0, amount = 0, timed = 0, nanoseconds = 0;
  };

  explicit Timers(Machine& machine);

  // Reads the timers of work that has ended, if there are enough to be worth asking. Never waits or throws.
  void collect();
  // What is still running goes on the timeline untimed.
  void finish();
  bool canAfford() const;  // to time more work now
  const std::map<const char*, Total>& totals() const { return totals_; }

 private:
  friend class Timed;
  struct Running {
    trace::Event event;
    CUevent start = nullptr, end = nullptr;
  };
  struct DeviceState {
    std::deque<Running> running;
    std::vector<CUevent> spare;
    std::uint64_t kernelsLeftOut = 0;
    // The driver tells only the time between two events, as a float, so this one moves up now and then.
    CUevent anchor = nullptr;
    std::uint64_t anchorTime = 0;
  };

  CUevent stamp(const Queue& queue);
  bool read(DeviceState& state, Running& work);

  Machine& machine_;
  std::array<DeviceState, ADSM_MAX_DEVICES> devices_;
  std::map<const char*, Total> totals_;
  std::uint64_t timed_ = 0;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

// Times the calls that go into a queue while it lives. It belongs after Queue::begin, whose waits are no part
// of the work. Without a trace it does nothing.
class Timed {
 public:
  Timed(const Queue& queue, const trace::Event& event) {
    if (trace::timeline != nullptr) begin(queue, event);
  }
  ~Timed() {
    if (queue_ != nullptr) end();
  }
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;

 private:
  void begin(const Queue& queue, const trace::Event& event);
  void end() noexcept;

  const Queue* queue_ = nullptr;
  Timers::Running work_;
};

// For Timed. Its cause is the thread's current one (trace/cause.hpp).
trace::Event copyEvent(int from, int to, std::uint64_t bytes, trace::AllocationTag allocation);

}  // namespace adsm::transfer
