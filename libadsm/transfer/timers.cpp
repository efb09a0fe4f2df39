#include "libadsm/transfer/timers.hpp"

#include <cmath>
#include <utility>

#include "libadsm/trace/cause.hpp"
#include "libadsm/trace/stopwatch.hpp"
#include "libadsm/transfer/machine.hpp"

namespace adsm::transfer {
namespace {

// Timing one piece of work takes four driver calls, which is more than a small kernel does. These limits keep
// that under 2% of a run, after a start of a few milliseconds.
constexpr std::uint64_t timedAtOnce = 1024;
constexpr std::chrono::microseconds oneMoreEvery{400};

constexpr std::size_t mostRunning = 4096, worthCollecting = 64;

}  // namespace

Timers::Timers(Machine& machine) : machine_(machine) {
  const driver::clock::Watching watching;
  for (const Device& device : machine) {
    DeviceState& state = devices_[device.index()];
    state.anchor = stamp(device.stamps());
    device.check(device.use().EventSynchronize(state.anchor), "read a GPU's clock");
    state.anchorTime = trace::now();
  }
}

bool Timers::canAfford() const {
  return machine_.driver().isModelled() ||
         timed_ < timedAtOnce + (std::chrono::steady_clock::now() - started_) / oneMoreEvery;
}

CUevent Timers::stamp(const Queue& queue) {
  const Device& device = queue.device();
  std::vector<CUevent>& spare = devices_[device.index()].spare;
  const driver::clock::Watching watching;
  CUevent event = nullptr;
  if (spare.empty()) {
    machine_.driver().makeCurrent(device.context());
    device.check(machine_.driver().EventCreate(&event, CU_EVENT_DEFAULT), "create an event");
  } else {
    event = spare.back();
    spare.pop_back();
  }
  device.submit("record an event", [event, stream = queue.stream()](const driver::Driver& driver) {
    const driver::clock::Watching alsoLater;
    return driver.EventRecord(event, stream);
  });
  return event;
}

// False while the work runs. After a failure it stays untimed.
bool Timers::read(DeviceState& state, Running& work) {
  const driver::Driver& driver = machine_.driver();
  float duration = 0, sinceAnchor = 0;
  const CUresult result = driver.EventElapsedTime(&duration, work.start, work.end);
  if (result == CUDA_ERROR_NOT_READY) return false;
  if (result != CUDA_SUCCESS ||
      driver.EventElapsedTime(&sinceAnchor, state.anchor, work.start) != CUDA_SUCCESS)
    return true;

  const auto nanoseconds = [](float milliseconds) { return std::llround(1e6 * milliseconds); };
  work.event.start = std::max(0LL, static_cast<long long>(state.anchorTime) + nanoseconds(sinceAnchor));
  work.event.duration = std::max(0LL, nanoseconds(duration));
  Total& total = totals_[work.event.name];
  ++total.timed;
  total.nanoseconds += work.event.duration;
  constexpr float mostMilliseconds = 100;
  if (sinceAnchor > mostMilliseconds) {
    std::swap(state.anchor, work.start);
    state.anchorTime = work.event.start;
  }
  return true;
}

void Timers::collect() {
  const driver::clock::Watching watching;
  for (const Device& device : machine_) {
    DeviceState& state = devices_[device.index()];
    if (state.running.size() < worthCollecting) continue;
    device.use();
    for (; !state.running.empty() && read(state, state.running.front()); state.running.pop_front()) {
      const Running& work = state.running.front();
      trace::timeline->add(work.event);
      state.spare.insert(state.spare.end(), {work.start, work.end});
    }
  }
}

void Timers::finish() {
  const driver::clock::Watching watching;
  for (const Device& device : machine_) {
    DeviceState& state = devices_[device.index()];
    device.use();
    for (Running& work : std::exchange(state.running, {})) {
      read(state, work);
      trace::timeline->add(work.event);
    }
  }
}

void Timed::begin(const Queue& queue, const trace::Event& event) {
  Timers& timers = *queue.device().machine().timers;
  Timers::Total& total = timers.totals_[event.name];
  total.isKernel = event.track.kind == trace::Track::Kind::device;
  ++total.count;
  total.amount += event.amount;

  Timers::DeviceState& state = timers.devices_[queue.device().index()];
  const bool timed = state.running.size() < mostRunning && timers.canAfford();
  // Even writing it down would cost a tenth of a small kernel.
  if (!timed && total.isKernel) {
    ++state.kernelsLeftOut;
    return;
  }
  work_.event = event;
  work_.event.start = trace::now();
  work_.event.duration = trace::Event::untimed;
  if (total.isKernel) work_.event.kernelsLeftOut = std::exchange(state.kernelsLeftOut, 0);
  if (!timed) return trace::timeline->add(work_.event);
  ++timers.timed_;
  work_.start = timers.stamp(queue);
  queue_ = &queue;
}

void Timed::end() noexcept {
  Timers& timers = *queue_->device().machine().timers;
  try {
    work_.end = timers.stamp(*queue_);
    timers.devices_[queue_->device().index()].running.push_back(work_);
  } catch (const std::exception&) {
    trace::timeline->add(work_.event);  // a sticky error comes back at the next call
  }
}

trace::Event copyEvent(int from, int to, std::uint64_t bytes, trace::AllocationTag allocation) {
  return {.name = trace::Because::current(),
          .track = {trace::Track::Kind::link, static_cast<std::int8_t>(from), static_cast<std::int8_t>(to)},
          .allocation = allocation,
          .amount = bytes};
}

}  // namespace adsm::transfer
