// The calls on streams and events.
#include "libadsm/vgpu/device/calls.hpp"
#include "libadsm/vgpu/device/handles.hpp"
#include "libadsm/vgpu/device/machine.hpp"

namespace adsm::vgpu::device {
namespace {

class Event {
 public:
  Event(Context& context, bool timed) : context(context), timed(timed) {}

  void record(OperationRef point) {
    const std::lock_guard lock(mutex_);
    point_ = std::move(point);
  }
  OperationRef point() {  // null until it is recorded
    const std::lock_guard lock(mutex_);
    return point_;
  }
  std::vector<OperationRef> outstanding() {
    const OperationRef recorded = point();
    return recorded ? std::vector{recorded} : std::vector<OperationRef>{};
  }

  Context& context;
  const bool timed;

 private:
  std::mutex mutex_;
  OperationRef point_;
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

CUresult waitFor(const std::vector<OperationRef>& operations, const Context& context) {
  context.requireHealthy();
  machine().scheduler.wait(operations);
  context.requireHealthy();
  return CUDA_SUCCESS;
}

CUresult query(const std::vector<OperationRef>& operations, const Context& context) {
  const bool done = machine().scheduler.poll(operations);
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
  return query(machine().scheduler.outstanding(*stream), *stream->context);
}

CUresult calls::StreamSynchronize(CUstream handle) {
  const StreamRef stream = streamOf(handle);
  return waitFor(machine().scheduler.outstanding(*stream), *stream->context);
}

CUresult calls::StreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
  const StreamRef stream = streamOf(handle);
  require(flags == CU_EVENT_WAIT_DEFAULT, "no such flag outside stream capture");
  machine().scheduler.mark(stream, events().at(event)->point());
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
  event->record(machine().scheduler.mark(stream));
  return CUDA_SUCCESS;
}

CUresult calls::EventQuery(CUevent handle) {
  const auto event = events().at(handle);
  return query(event->outstanding(), event->context);
}

CUresult calls::EventSynchronize(CUevent handle) {
  const auto event = events().at(handle);
  return waitFor(event->outstanding(), event->context);
}

CUresult calls::EventElapsedTime(float* milliseconds, CUevent startHandle, CUevent endHandle) {
  const auto start = events().at(startHandle), end = events().at(endHandle);
  const OperationRef from = start->point(), to = end->point();
  require(from && to && start->timed && end->timed, "both events must be recorded, and have timing",
          CUDA_ERROR_INVALID_HANDLE);
  require(&start->context == &end->context, "the events belong to different contexts",
          CUDA_ERROR_INVALID_HANDLE);
  if (const CUresult result = query({from, to}, end->context); result != CUDA_SUCCESS) return result;
  output(milliseconds) = std::chrono::duration<float, std::milli>(to->finished - from->finished).count();
  return CUDA_SUCCESS;
}

}  // namespace adsm::vgpu::device
