// Contexts, their streams, and the work in them.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "libadsm/vgpu/device/failure.hpp"

namespace adsm::vgpu::device {

class Context;
struct Operation;
using OperationRef = std::shared_ptr<Operation>;
using Clock = std::chrono::steady_clock;

// A copy, a launch, or (with no work) a point in a stream. The scheduler's lock guards all that is not
// atomic.
struct Operation {
  Context* context = nullptr;
  std::function<void()> work;  // what it throws becomes the context's sticky error
  std::uint64_t sequence = 0;  // grows with the time of submission
  std::vector<OperationRef> prerequisites, dependents;
  std::size_t unmet = 0;  // prerequisites that are not done
  bool awaited = false;
  bool released = false;  // checking mode no longer holds it back
  unsigned polls = 0;
  Clock::time_point submitted, finished;
  std::atomic<bool> done = false;  // once set, `finished` may be read without the lock
};

struct Stream {
  enum class Kind : std::uint8_t { legacy, blocking, nonBlocking };
  Context* context = nullptr;
  Kind kind = Kind::blocking;
  OperationRef last;    // under the scheduler's lock
  bool listed = false;  // in Context::busyStreams, likewise
};
using StreamRef = std::shared_ptr<Stream>;

// The primary context of one device. It is never destroyed.
class Context {
 public:
  explicit Context(unsigned device) : device(device) {}

  // The first failure is sticky.
  void fail(const Failure& failure) {
    auto copy = std::make_unique<Failure>(failure);
    const Failure* none = nullptr;
    if (failure_.compare_exchange_strong(none, copy.get())) std::ignore = copy.release();
  }
  bool failed() const { return failure_ != nullptr; }
  void requireHealthy() const {
    if (failed()) throw Failure(*failure_.load());
  }

  const unsigned device;
  const StreamRef legacyStream = std::make_shared<Stream>(Stream{this, Stream::Kind::legacy});
  std::vector<StreamRef>
      busyStreams;  // all that may have work, destroyed ones too; under the scheduler's lock
  // By CUlimit.
  std::atomic<std::size_t> limits[CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1] = {1024, 1 << 20, 8 << 20, 2,
                                                                            2048, 64,      0};

 private:
  std::atomic<const Failure*> failure_ = nullptr;
};

}  // namespace adsm::vgpu::device
