#include "libadsm/opencl/event.hpp"

#include <cmath>
#include <cstdio>

#include "libadsm/opencl/queue.hpp"
#include "libadsm/runtime/runtime.hpp"
#include "libadsm/trace/stopwatch.hpp"

namespace adsm::opencl {
namespace {

struct SpareMarkers {
  std::mutex mutex;
  std::array<std::vector<CUevent>, 2> byTiming;
};

// Ties the device's time to the host's. The driver gives differences as floats, which are exact enough only
// nearby, so the anchor follows the markers that are asked about.
struct DeviceClock {
  std::mutex mutex;
  Marker anchor;
  cl_ulong anchorTime = 0;

  cl_ulong timeOf(const Marker& marker) {
    anchorTime += std::llround(1e6 * runtime::elapsedMilliseconds(anchor.get(), marker.get()));
    anchor = marker;
    return anchorTime;
  }
};

std::atomic<bool> hasPrinted = false;

}  // namespace

Marker recordMarker(CUstream stream, bool timed) {
  auto& spare = immortal<SpareMarkers>();
  std::vector<CUevent>& pool = spare.byTiming[timed ? 1 : 0];
  CUevent event = nullptr;
  if (const std::lock_guard lock(spare.mutex); !pool.empty()) {
    event = pool.back();
    pool.pop_back();
  }
  if (event == nullptr) event = runtime::createEvent(timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
  Marker marker(event, [&spare, &pool](CUevent used) {
    const std::lock_guard lock(spare.mutex);
    pool.push_back(used);
  });
  runtime::recordEvent(event, stream);
  return marker;
}

// By the clock of the counters and the trace, which may be a model's. Never 0.
cl_ulong hostNanoseconds() {
  return trace::now() + 1;
}

void startDeviceClock() {
  auto& clock = immortal<DeviceClock>();
  const std::lock_guard lock(clock.mutex);
  if (clock.anchor) return;
  CUstream stream = runtime::createStream(CU_STREAM_NON_BLOCKING, 0);
  recordMarker(stream, true);  // so that making the event is not timed
  clock.anchorTime = hostNanoseconds();
  clock.anchor = recordMarker(stream, true);
  runtime::synchronizeStream(stream);
  runtime::destroyStream(stream);
}

void notePrinting() {
  hasPrinted = true;
}

void flushPrinted() {
  if (hasPrinted) std::fflush(stdout);
}

Event::Event(std::shared_ptr<Context> context)
    : context(std::move(context)), type(CL_COMMAND_USER), status_(CL_SUBMITTED) {}

Event::Event(std::shared_ptr<Queue> owner, cl_command_type type)
    : context(owner->context),
      queue(std::move(owner)),
      type(type),
      status_(CL_QUEUED),
      queued_(queue->isProfiled() ? hostNanoseconds() : 0) {}

void Event::precede(const Queue& other) const {
  if (status_ > CL_COMPLETE && queue.get() != &other) runtime::waitForEvent(other.stream(), end_.get());
}

void Event::begin() {
  if (queued_ == 0) return;
  submitted_ = std::max(queued_, hostNanoseconds());
  start_ = recordMarker(queue->stream(), true);
}

void Event::end() {
  end_ = recordMarker(queue->stream(), queued_ != 0);
  issue(CL_SUBMITTED);
}

void Event::fail(cl_int code) {
  issue(code);
}

void Event::issue(cl_int status) {
  ScheduleLock lock(schedule().mutex);
  status_ = status;
  issued_ = true;
  if (!callbacks_.empty()) ticket_ = queue->watch(shared_from_this());
  if (isAwaited_) schedule().changed.notify_all();
}

void Event::setByUser(cl_int status) {
  {
    const ScheduleLock lock(schedule().mutex);
    require(!issued_, CL_INVALID_OPERATION);
    status_ = status;
    issued_ = true;
    schedule().changed.notify_all();
  }
  runCallbacks(status);
}

cl_int Event::ask(bool waits) {
  if (!issued_ || status_ <= CL_COMPLETE) return status_;
  bool done = true;
  const cl_int code = call([&] {
    if (waits)
      runtime::synchronizeEvent(end_.get());
    else
      done = runtime::eventIsDone(end_.get());
  });
  if (cl_int pending = CL_SUBMITTED; done) {
    flushPrinted();
    status_.compare_exchange_strong(pending, code);
  }
  return status_;
}

cl_int Event::poll() {
  return ask(false);
}

cl_int Event::wait() {
  if (!issued_) {
    ScheduleLock lock(schedule().mutex);
    announceWhenIssued();
    schedule().changed.wait(lock, [&] { return isIssued(); });
  }
  return ask(true);
}

void Event::addCallback(cl_int status, Function function, void* user) {
  poll();
  ScheduleLock lock(schedule().mutex);
  if (const cl_int now = status_; now <= status) {
    lock.unlock();
    return function(handle(), now < CL_COMPLETE ? now : status, user);
  }
  callbacks_.push_back({status, function, user});
  if (issued_ && callbacks_.size() == 1) ticket_ = queue->watch(shared_from_this());
}

void Event::runCallbacks(cl_int status) {
  for (const cl_int stage : {CL_SUBMITTED, CL_RUNNING, CL_COMPLETE}) {
    if (status > stage) return;
    std::vector<Callback> due;
    ScheduleLock lock(schedule().mutex);
    std::erase_if(callbacks_, [&](const Callback& callback) {
      if (callback.status == stage) due.push_back(callback);
      return callback.status == stage;
    });
    lock.unlock();
    for (const Callback& callback : due)
      callback.function(handle(), status < CL_COMPLETE ? status : stage, callback.user);
  }
}

void Event::deliverCallbacks() {
  runCallbacks(status_);
  runCallbacks(wait());
}

void Event::awaitCallbacks() {
  ScheduleLock lock(schedule().mutex);
  if (queue) queue->awaitCallbacks(lock, ticket_);
}

cl_ulong Event::time(cl_profiling_info which) {
  require(which >= CL_PROFILING_COMMAND_QUEUED && which <= CL_PROFILING_COMMAND_COMPLETE);
  require(queued_ != 0 && poll() == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE);
  auto& clock = immortal<DeviceClock>();
  const std::lock_guard lock(clock.mutex);
  if (ended_ == 0) {
    started_ = std::max(submitted_, clock.timeOf(start_));
    ended_ = std::max(started_, clock.timeOf(end_));
  }
  return std::array{queued_, submitted_, started_, ended_, ended_}[which - CL_PROFILING_COMMAND_QUEUED];
}

}  // namespace adsm::opencl

using namespace adsm::opencl;

cl_event clCreateUserEvent(cl_context context, cl_int* status) {
  return make(status, [&] { return Event::publish(std::make_shared<Event>(Context::get(context))); });
}

cl_int clSetUserEventStatus(cl_event handle, cl_int status) {
  return call([&] {
    const auto event = Event::get(handle);
    require(event->type == CL_COMMAND_USER, CL_INVALID_EVENT);
    require(status <= CL_COMPLETE);
    event->setByUser(status);
  });
}

cl_int clRetainEvent(cl_event event) {
  return Event::retain(event);
}

cl_int clReleaseEvent(cl_event event) {
  return Event::release(event);
}

cl_int clWaitForEvents(cl_uint count, const cl_event* handles) {
  return call([&] {
    require(count != 0 && handles != nullptr);
    Events events;
    for (cl_event handle : std::span(handles, count)) {
      events.push_back(Event::get(handle));
      require(events.back()->context == events.front()->context, CL_INVALID_CONTEXT);
    }
    bool failed = false;
    for (const auto& event : events) {
      failed |= event->wait() != CL_COMPLETE;
      event->awaitCallbacks();
    }
    require(!failed, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  });
}

cl_int clSetEventCallback(cl_event handle, cl_int status, Event::Function function, void* user) {
  return call([&] {
    const auto event = Event::get(handle);
    require(function != nullptr && status >= CL_COMPLETE && status <= CL_SUBMITTED);
    event->addCallback(status, function, user);
  });
}

cl_int clGetEventInfo(cl_event handle, cl_event_info name, size_t capacity, void* value, size_t* size) {
  return call([&] {
    const auto event = Event::get(handle);
    const Answer answer{capacity, value, size};
    switch (name) {
      case CL_EVENT_COMMAND_QUEUE:
        return answer.as<cl_command_queue>(event->queue ? event->queue->handle() : nullptr);
      case CL_EVENT_CONTEXT: return answer.as<cl_context>(event->context->handle());
      case CL_EVENT_COMMAND_TYPE: return answer.as<cl_command_type>(event->type);
      case CL_EVENT_COMMAND_EXECUTION_STATUS: return answer.as<cl_int>(event->poll());
      case CL_EVENT_REFERENCE_COUNT: return answer.as<cl_uint>(event->references());
      default: throw Failure{CL_INVALID_VALUE};
    }
  });
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t capacity, void* value,
                               size_t* size) {
  return call([&] { Answer{capacity, value, size}.as<cl_ulong>(Event::get(event)->time(name)); });
}
