// Runs the work of all streams, in an order that their rules allow.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "libadsm/vgpu/device/context.hpp"

namespace adsm::vgpu::device {

class Adversary;

// Any thread may use it. It starts a thread whenever work is ready and none is free, so a kernel that spins
// holds up only what is ordered after it. Its threads never end, and so it must not be destroyed.
class Scheduler {
 public:
  explicit Scheduler(std::optional<std::uint64_t> checkingSeed);
  ~Scheduler();

  enum class Cost : std::uint8_t { brief, lengthy };  // brief work may run in the caller
  OperationRef submit(const StreamRef& stream, std::function<void()> work, Cost cost);
  // A point in the stream, which also waits for `after` if that is not null.
  OperationRef mark(const StreamRef& stream, const OperationRef& after = nullptr);

  // What must end for a stream or a context to be idle.
  std::vector<OperationRef> outstanding(const Stream& stream);
  std::vector<OperationRef> outstanding(Context& context);
  void wait(const std::vector<OperationRef>& operations,
            std::optional<Clock::duration> patience = std::nullopt);
  bool poll(const std::vector<OperationRef>& operations);

  std::uint64_t nextSequence() const { return sequence_; }  // that of the next operation to be submitted

 private:
  using Lock = std::unique_lock<std::mutex>;

  OperationRef append(const StreamRef& stream, std::function<void()> work, const OperationRef& after);
  void run(Lock& lock, const OperationRef& operation);
  void finish(OperationRef operation);
  void dispatch(std::size_t takenByCaller);
  void startWorker();
  void work();
  void watch();

  std::mutex mutex_;
  std::condition_variable workReady_, workDone_, workHeld_;
  std::atomic<std::uint64_t> sequence_ = 0;
  std::deque<OperationRef> ready_;
  std::size_t freeWorkers_ = 0, unfinished_ = 0;

  // In checking mode, one operation runs at a time, unless it takes so long that it may be waiting for
  // another.
  std::unique_ptr<Adversary> adversary_;
  const Operation* exclusive_ = nullptr;
  Clock::time_point exclusiveSince_;
};

}  // namespace adsm::vgpu::device
