#include "libadsm/api/boundary.hpp"
#include "libadsm/runtime/runtime.hpp"

using adsm::Error;
using adsm::api::guarded;
namespace runtime = adsm::runtime;

adsmError_t adsmLaunch(const void* kernel, adsmDim3 grid, adsmDim3 block, void** args, size_t sharedBytes,
                       adsmStream_t stream) {
  return guarded([&] {
    runtime::launch({ADSM_REQUIRED(kernel),
                     {grid.x, grid.y, grid.z},
                     {block.x, block.y, block.z},
                     args,
                     sharedBytes,
                     stream});
  });
}

adsmError_t adsmSync() {
  return guarded(runtime::synchronize);
}

adsmError_t adsmModuleLoad(adsmModule_t* module, const char* path) {
  return guarded([&] {
    *ADSM_REQUIRED(module) = nullptr;
    *module = reinterpret_cast<adsmModule_t>(runtime::loadModule(ADSM_REQUIRED(path)));
  });
}

adsmError_t adsmModuleGetKernel(const void** kernel, adsmModule_t module, const char* name) {
  return guarded([&] {
    *ADSM_REQUIRED(kernel) = nullptr;
    *kernel = runtime::findKernel(reinterpret_cast<runtime::Module*>(module), ADSM_REQUIRED(name));
  });
}

adsmError_t adsmModuleGetVariable(void** ptr, size_t* bytes, adsmModule_t module, const char* name) {
  return guarded([&] {
    *ADSM_REQUIRED(ptr) = nullptr;
    const std::span variable =
        runtime::variable(reinterpret_cast<runtime::Module*>(module), ADSM_REQUIRED(name));
    *ptr = variable.data();
    if (bytes != nullptr) *bytes = variable.size();
  });
}

adsmError_t adsmStreamCreate(adsmStream_t* stream) {
  return guarded([&] {
    *ADSM_REQUIRED(stream) = nullptr;
    *stream = runtime::createStream(CU_STREAM_DEFAULT, 0);
  });
}

adsmError_t adsmStreamDestroy(adsmStream_t stream) {
  return guarded([&] { runtime::destroyStream(stream); });
}

adsmError_t adsmStreamSync(adsmStream_t stream) {
  return guarded([&] { runtime::synchronizeStream(stream); });
}

adsmError_t adsmStreamQuery(adsmStream_t stream) {
  bool done = false;
  const adsmError_t error = guarded([&] { done = runtime::streamIsDone(stream); });
  return error == adsmSuccess && !done ? adsmErrorNotReady : error;
}

adsmError_t adsmStreamWaitEvent(adsmStream_t stream, adsmEvent_t event) {
  return guarded([&] { runtime::waitForEvent(stream, event); });
}

adsmError_t adsmLaunchHostFunc(adsmStream_t stream, void (*function)(void* user), void* user) {
  return guarded([&] {
    runtime::launchHostFunction(stream, [call = ADSM_REQUIRED(function), user](const Error* failure) {
      if (failure == nullptr) call(user);
    });
  });
}

adsmError_t adsmEventCreate(adsmEvent_t* event) {
  return guarded([&] {
    *ADSM_REQUIRED(event) = nullptr;
    *event = runtime::createEvent(CU_EVENT_DEFAULT);
  });
}

adsmError_t adsmEventDestroy(adsmEvent_t event) {
  return guarded([&] { runtime::destroyEvent(event); });
}

adsmError_t adsmEventRecord(adsmEvent_t event, adsmStream_t stream) {
  return guarded([&] { runtime::recordEvent(event, stream); });
}

adsmError_t adsmEventSync(adsmEvent_t event) {
  return guarded([&] { runtime::synchronizeEvent(event); });
}

adsmError_t adsmEventElapsedTime(float* milliseconds, adsmEvent_t start, adsmEvent_t end) {
  return guarded([&] { *ADSM_REQUIRED(milliseconds) = runtime::elapsedMilliseconds(start, end); });
}
