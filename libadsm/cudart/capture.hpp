// Where work goes: to the runtime's stream, or into the graph that the stream is capturing.
#pragma once

#include "libadsm/cudart/work.hpp"

namespace adsm::cudart {

// While one exists, the null stream means this thread's own default stream.
class PerThreadScope {
 public:
  PerThreadScope();
  ~PerThreadScope();
  PerThreadScope(const PerThreadScope&) = delete;
  PerThreadScope& operator=(const PerThreadScope&) = delete;
};

// The stream that a call means: null for the legacy one, under either of its names.
CUstream resolve(cudaStream_t stream);

// The same, for a call that cannot be captured: it fails, and so does the capture.
CUstream resolveUncaptured(cudaStream_t stream);

bool isCapturing(cudaStream_t stream);
void submit(cudaStream_t stream, const Work& work);

// These return false, having done nothing, if neither the stream nor the event is part of a capture.
bool captureRecord(cudaEvent_t event, cudaStream_t stream);
bool captureWait(cudaStream_t stream, cudaEvent_t event);

void requireUncaptured(cudaEvent_t event);
void requireNoCapture();  // on this thread, before a wait for the whole device
void forgetCaptured(cudaEvent_t event);
void forgetCaptured(cudaStream_t stream);

}  // namespace adsm::cudart
