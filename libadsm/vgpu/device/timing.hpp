// When each operation would end on the modelled machine. Any thread may use it.
//
// Operations are booked in the order of their calls, so the order in which this machine runs them does not
// matter. A kernel can be booked only once it has run, and so whoever asks for a time may wait for it.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "libadsm/vgpu/device/scheduler.hpp"
#include "libadsm/vgpu/model/topology.hpp"

namespace adsm::vgpu::device {

struct TimedKernel {
  OperationRef operation;
  std::shared_ptr<const model::KernelWork> work;  // filled in when the operation is done
  bool mayWaitForOthers = false;
  bool hasKeptWaiting = false;
};

// The lock of Timing guards it.
struct Timed {
  double ready = 0;  // by its call
  std::vector<std::shared_ptr<Timed>> prerequisites;
  model::Stages stages;
  std::optional<TimedKernel> kernel;
  std::optional<double> end;
};
using TimedRef = std::shared_ptr<Timed>;

class Timing {
 public:
  Timing(const model::Profile& profile, bool peerAccess, Scheduler& scheduler)
      : profile(profile), topology_(profile, peerAccess), scheduler_(scheduler) {}

  TimedRef add(const StreamRef& stream, const model::Transfer& transfer);
  void add(const StreamRef& stream, TimedKernel kernel);
  TimedRef mark(const StreamRef& stream, const TimedRef& after);

  // As the scheduler's.
  std::vector<TimedRef> outstanding(const StreamRef& stream);
  std::vector<TimedRef> outstanding(const Context& context);

  // When the last ends. Nothing, if that is behind a kernel which seems to be waiting for someone.
  std::optional<double> endOf(const std::vector<TimedRef>& operations) {
    return endOf(operations, Waiting::again);
  }
  // For operations that have really ended: moves this thread's clock to their end.
  void waitFor(const std::vector<TimedRef>& operations);

  const model::Profile& profile;

 private:
  using Tails = std::map<StreamRef, TimedRef>;  // the last operation of each stream that may be busy

  TimedRef append(const StreamRef& stream, Timed operation);
  std::vector<TimedRef> ahead(const StreamRef& stream);
  Tails& busyStreams(const Context& context);
  // How long to wait for a kernel that has not yet run.
  enum class Waiting : std::uint8_t { never, unlessStuck, again };
  bool tryToBook(Timed& operation, Waiting waiting);
  std::optional<double> endOf(const std::vector<TimedRef>& operations, Waiting waiting);

  std::mutex mutex_;
  model::Topology topology_;
  Scheduler& scheduler_;
  std::map<const Context*, Tails> tails_;
  std::list<TimedRef> unbooked_;
  double forgotten_ = 0;
};

}  // namespace adsm::vgpu::device
