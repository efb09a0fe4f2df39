// Streams, events and host callbacks.
#include <map>

#include "libadsm/cudart/capture.hpp"
#include "libadsm/cudart/reset.hpp"
#include "libadsm/cudart/table.hpp"

namespace adsm::cudart {
namespace {

// A stream's attributes are hints about caching and waiting; they are kept only to be read back.
using Attributes = std::map<cudaStreamAttrID, cudaStreamAttrValue>;
using StreamAttributes = Table<CUstream, Attributes>;
using OwnStreams = Table<CUstream, bool>;
using OwnEvents = Table<CUevent, bool>;

Attributes attributesOf(cudaStream_t stream) {
  Attributes attributes = immortal<StreamAttributes>().find(resolve(stream)).value_or(Attributes{});
  cudaStreamAttrValue priority{};
  priority.priority = runtime::streamInfo(resolve(stream)).priority;
  attributes.emplace(cudaStreamAttributePriority, priority);
  return attributes;
}

void requireEvent(cudaEvent_t event) {
  require(event != nullptr, cudaErrorInvalidResourceHandle);
}

// The C API may have destroyed a handle that was made here.
template <typename Handle>
void destroyIfLive(void (*destroy)(Handle), Handle handle) {
  try {
    destroy(handle);
  } catch (const Error& error) {
    if (error.code() != adsmErrorInvalidHandle) throw;
  }
}

}  // namespace

Work hostWork(const cudaHostNodeParams& parameters) {
  require(parameters.fn != nullptr);
  const auto run = [parameters](const Error* failure) {
    const CallbackScope scope;
    if (failure == nullptr) parameters.fn(parameters.userData);
  };
  return {cudaGraphNodeTypeHost, [run](CUstream stream) { runtime::launchHostFunction(stream, run); }};
}

Work recordWork(cudaEvent_t event) {
  requireEvent(event);
  return {cudaGraphNodeTypeEventRecord, [event](CUstream stream) { runtime::recordEvent(event, stream); }};
}

Work waitWork(cudaEvent_t event) {
  requireEvent(event);
  return {cudaGraphNodeTypeWaitEvent, [event](CUstream stream) { runtime::waitForEvent(stream, event); }};
}

void resetStreams() {
  immortal<StreamAttributes>().takeAll();
  for (const auto& entry : immortal<OwnStreams>().takeAll())
    destroyIfLive(runtime::destroyStream, entry.first);
  for (const auto& entry : immortal<OwnEvents>().takeAll()) destroyIfLive(runtime::destroyEvent, entry.first);
}

}  // namespace adsm::cudart

using namespace adsm;
using namespace adsm::cudart;

extern "C" {

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return call([&] {
    require(stream != nullptr && flags <= cudaStreamNonBlocking);
    *stream = runtime::createStream(flags, priority);
    immortal<OwnStreams>().set(*stream, true);
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&] {
    require(resolve(stream) != nullptr && stream != cudaStreamPerThread, cudaErrorInvalidResourceHandle);
    forgetCaptured(stream);
    immortal<OwnStreams>().take(stream);
    immortal<StreamAttributes>().take(stream);
    runtime::destroyStream(stream);
  });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return call([&] { at(flags) = runtime::streamInfo(resolve(stream)).flags; });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return call([&] { at(priority) = runtime::streamInfo(resolve(stream)).priority; });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return call([&] { at(id) = runtime::streamInfo(resolve(stream)).id; });
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return call([&] {
    runtime::streamInfo(resolve(stream));
    at(device) = 0;
  });
}

cudaError_t cudaStreamGetAttribute(cudaStream_t stream, cudaStreamAttrID id, cudaStreamAttrValue* value) {
  return call([&] { at(value) = attributesOf(stream)[id]; });
}

cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID id,
                                   const cudaStreamAttrValue* value) {
  return call([&] {
    Attributes attributes = attributesOf(stream);
    attributes[id] = at(value);
    immortal<StreamAttributes>().set(resolve(stream), std::move(attributes));
  });
}

cudaError_t cudaStreamCopyAttributes(cudaStream_t destination, cudaStream_t source) {
  return call([&] {
    runtime::streamInfo(resolve(destination));
    immortal<StreamAttributes>().set(resolve(destination), attributesOf(source));
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&] { runtime::synchronizeStream(resolveUncaptured(stream)); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return call([&] { require(runtime::streamIsDone(resolveUncaptured(stream)), cudaErrorNotReady); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return call([&] {
    require(flags <= cudaEventWaitExternal);
    const Work wait = waitWork(event);
    if (flags == cudaEventWaitExternal || !captureWait(stream, event)) submit(stream, wait);
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* user) {
  return call([&] { submit(stream, hostWork({function, user})); });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* user,
                                  unsigned flags) {
  return call([&] {
    require(callback != nullptr && flags == 0);
    runtime::launchHostFunction(resolveUncaptured(stream), [=](const Error* failure) {
      const CallbackScope scope;
      callback(stream, failure != nullptr ? codeFor(*failure) : cudaSuccess, user);
    });
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call([&] {
    if ((flags & cudaEventInterprocess) != 0) refuse("cudaEventInterprocess");
    require(event != nullptr && flags <= (cudaEventBlockingSync | cudaEventDisableTiming));
    *event = runtime::createEvent(flags);
    immortal<OwnEvents>().set(*event, true);
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&] {
    requireEvent(event);
    forgetCaptured(event);
    immortal<OwnEvents>().take(event);
    runtime::destroyEvent(event);
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return call([&] {
    require(flags <= cudaEventRecordExternal);
    const Work record = recordWork(event);
    if (flags == cudaEventRecordExternal || !captureRecord(event, stream)) submit(stream, record);
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call([&] {
    requireUncaptured(event);
    require(runtime::eventIsDone(event), cudaErrorNotReady);
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call([&] {
    requireUncaptured(event);
    runtime::synchronizeEvent(event);
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return call([&] { at(milliseconds) = runtime::elapsedMilliseconds(start, end); });
}
}
