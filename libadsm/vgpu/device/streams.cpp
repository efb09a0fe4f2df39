// The calls on streams and events.
#include "libadsm/vgpu/device/calls.hpp"
#include "libadsm/vgpu/device/handles.hpp"
#include "libadsm/vgpu/device/machine.hpp"
#include "libadsm/vgpu/model/host_clock.hpp"

namespace adsm::vgpu::device {
namespace {

// Work to wait for, as it runs here and as it would on the modelled machine.
struct Pending {
  std::vector<OperationRef> operations;
  std::vector<TimedRef> timed;
};

struct Point {
  OperationRef operation;  // null until it is recorded
  TimedRef timed;          // also without a model

  Pending pending() const {
    Pending pending;
    if (operation) pending.operations.push_back(operation);
    if (timed) pending.timed.push_back(timed);
    return pending;
  }
};

Point mark(const StreamRef& stream, const Point& after) {
  Machine& all = machine();
  return {all.scheduler.mark(stream, after.operation),
          all.timing ? all.timing->mark(stream, after.timed) : nullptr};
}

Pending outstanding(const StreamRef& stream) {
  Machine& all = machine();
  std::vector<TimedRef> timed = all.timing ? all.timing->outstanding(stream) : std::vector<TimedRef>{};
  return {all.scheduler.outstanding(*stream), std::move(timed)};
}

class Event {
 public:
  Event(Context& context, bool timed) : context(context), timed(timed) {}

  void record(Point point) {
    const std::lock_guard lock(mutex_);
    point_ = std::move(point);
  }
  Point point() {
    const std::lock_guard lock(mutex_);
    return point_;
  }
  Context& context;
  const bool timed;

 private:
  std::mutex mutex_;
  Point point_;
};

auto& streams() {
  return immortal<HandleTable<CUstream, Stream>>("stream");
}

auto& events() {
  return immortal<HandleTable<CUevent, Event>>("event");
}

StreamRef perThreadStream(Context& context) {
  // Handles have no destructor, so they stay usable while the thread or the process ends.
  thread_local CUstream handles[properties::maxDevices] = {};
  CUstream& handle = handles[context.device];
  if (handle == nullptr) handle = streams().add(std::make_shared<Stream>(Stream{&context}));
  return streams().at(handle);
}

CUresult waitFor(const Pending& pending, const Context& context) {
  context.requireHealthy();
  machine().scheduler.wait(pending.operations);
  if (machine().timing) machine().timing->waitFor(pending.timed);
  context.requireHealthy();
  return CUDA_SUCCESS;
}

bool isDone(const Pending& pending) {
  Machine& all = machine();
  if (!all.timing) return all.scheduler.poll(pending.operations);
  const std::optional<double> end = all.timing->endOf(pending.timed);
  if (!end || *end > static_cast<double>(model::host_clock::now())) return false;
  all.scheduler.wait(pending.operations);
  return true;
}

CUresult query(const Pending& pending, const Context& context) {
  const bool done = isDone(pending);
  context.requireHealthy();
  return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

}  // namespace

StreamRef streamOf(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return currentContext().legacyStream;
  if (handle == CU_STREAM_PER_THREAD) return perThreadStream(currentContext());
  StreamRef stream = streams().at(handle);
  stream->context->requireHealthy();
  return stream;
}

StreamRef streamForWork(CUstream handle) {
  if (machine().checking()) currentContext();
  return streamOf(handle);
}

CUresult calls::StreamCreateWithPriority(CUstream* stream, unsigned flags, int /*priority: only a hint*/) {
  Context& context = currentContext();
  require(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING, "no such stream flag");
  const Stream::Kind kind = flags == CU_STREAM_DEFAULT ? Stream::Kind::blocking : Stream::Kind::nonBlocking;
  CUstream& result = output(stream);
  result = streams().add(std::make_shared<Stream>(Stream{&context, kind}));
  return CUDA_SUCCESS;
}

CUresult calls::StreamDestroy(CUstream stream) {
  streams().remove(stream);
  return CUDA_SUCCESS;
}

CUresult calls::StreamQuery(CUstream handle) {
  const StreamRef stream = streamOf(handle);
  return query(outstanding(stream), *stream->context);
}

CUresult calls::StreamSynchronize(CUstream handle) {
  const StreamRef stream = streamOf(handle);
  return waitFor(outstanding(stream), *stream->context);
}

CUresult calls::StreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
  const StreamRef stream = streamOf(handle);
  require(flags == CU_EVENT_WAIT_DEFAULT, "no such flag outside stream capture");
  mark(stream, events().at(event)->point());
  return CUDA_SUCCESS;
}

CUresult calls::EventCreate(CUevent* event, unsigned flags) {
  Context& context = currentContext();
  require((flags & CU_EVENT_INTERPROCESS) == 0, "virtual GPUs belong to one process",
          CUDA_ERROR_NOT_SUPPORTED);
  require((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0, "no such event flag");
  CUevent& result = output(event);
  result = events().add(std::make_shared<Event>(context, (flags & CU_EVENT_DISABLE_TIMING) == 0));
  return CUDA_SUCCESS;
}

CUresult calls::EventDestroy(CUevent event) {
  events().remove(event);
  return CUDA_SUCCESS;
}

CUresult calls::EventRecord(CUevent eventHandle, CUstream streamHandle) {
  const StreamRef stream = streamOf(streamHandle);
  const auto event = events().at(eventHandle);
  require(&event->context == stream->context, "the event and the stream belong to different contexts",
          CUDA_ERROR_INVALID_HANDLE);
  event->record(mark(stream, {}));
  return CUDA_SUCCESS;
}

CUresult calls::EventQuery(CUevent handle) {
  const auto event = events().at(handle);
  return query(event->point().pending(), event->context);
}

CUresult calls::EventSynchronize(CUevent handle) {
  const auto event = events().at(handle);
  return waitFor(event->point().pending(), event->context);
}

CUresult calls::EventElapsedTime(float* milliseconds, CUevent startHandle, CUevent endHandle) {
  const auto start = events().at(startHandle), end = events().at(endHandle);
  const Point from = start->point(), to = end->point();
  require(from.operation && to.operation && start->timed && end->timed,
          "both events must be recorded, and have timing", CUDA_ERROR_INVALID_HANDLE);
  require(&start->context == &end->context, "the events belong to different contexts",
          CUDA_ERROR_INVALID_HANDLE);
  for (const Point* point : {&from, &to}) {
    if (const CUresult result = query(point->pending(), end->context); result != CUDA_SUCCESS) return result;
  }
  std::chrono::duration<double, std::nano> elapsed = to.operation->finished - from.operation->finished;
  if (Timing* timing = machine().timing.get()) {
    elapsed =
        decltype(elapsed)(timing->endOf({to.timed}).value_or(0) - timing->endOf({from.timed}).value_or(0));
  }
  output(milliseconds) = std::chrono::duration<float, std::milli>(elapsed).count();
  return CUDA_SUCCESS;
}

}  // namespace adsm::vgpu::device
