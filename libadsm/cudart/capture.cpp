#include "libadsm/cudart/capture.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "libadsm/cudart/graph.hpp"
#include "libadsm/runtime/foreign.hpp"

namespace adsm::cudart {
namespace {

thread_local bool perThreadDefault = false;
thread_local cudaStreamCaptureMode threadMode = cudaStreamCaptureModeGlobal;

// Every thread's default stream has the same handle, so the thread is part of a stream's identity.
using StreamKey = std::pair<CUstream, std::thread::id>;

StreamKey keyOf(cudaStream_t stream) {
  CUstream const resolved = resolve(stream);
  return {resolved, resolved == CU_STREAM_PER_THREAD ? std::this_thread::get_id() : std::thread::id()};
}

struct Capture {
  cudaGraph_t graph = nullptr;
  bool ownsGraph = false;
  StreamKey origin;
  std::thread::id thread;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  unsigned long long id = 0;
  bool invalidated = false;
};

// A point in a capture: whatever comes next depends on these nodes.
struct Position {
  std::shared_ptr<Capture> capture;
  std::vector<cudaGraphNode_t> nodes;
  bool blocking = false;  // a stream that the legacy stream waits for

  [[noreturn]] void invalidate(cudaError_t code) const {
    capture->invalidated = true;
    throw Failure{code};
  }
  void requireValid() const { require(!capture->invalidated, cudaErrorStreamCaptureInvalidated); }
  void add(std::span<const cudaGraphNode_t> more) {
    for (cudaGraphNode_t node : more) {
      if (std::ranges::find(nodes, node) == nodes.end()) nodes.push_back(node);
    }
  }
};

struct Captures {
  std::mutex mutex;
  std::map<StreamKey, Position> streams;
  std::map<cudaEvent_t, Position> events;
  unsigned long long lastId = 0;
};

// The captures, locked.
class Locked {
 public:
  Captures* operator->() const { return &captures_; }

  // Null if the stream is not capturing. Using the legacy stream would join a capture unseen, and fails.
  Position* find(cudaStream_t stream) const {
    if (resolve(stream) == nullptr) {
      for (const auto& [key, position] : captures_.streams) {
        if (position.blocking) position.invalidate(cudaErrorStreamCaptureImplicit);
      }
    }
    const auto entry = captures_.streams.find(keyOf(stream));
    return entry != captures_.streams.end() ? &entry->second : nullptr;
  }

  Position& join(cudaStream_t stream, std::shared_ptr<Capture> capture) const {
    require(resolve(stream) != nullptr, cudaErrorStreamCaptureUnsupported);
    const bool blocking = (runtime::streamInfo(resolve(stream)).flags & cudaStreamNonBlocking) == 0;
    return captures_.streams[keyOf(stream)] = {std::move(capture), {}, blocking};
  }

 private:
  Captures& captures_ = immortal<Captures>();
  std::lock_guard<std::mutex> lock_{captures_.mutex};
};

void beginCapture(cudaStream_t stream, cudaStreamCaptureMode mode, cudaGraph_t graph,
                  std::span<const cudaGraphNode_t> dependencies) {
  require(mode >= cudaStreamCaptureModeGlobal && mode <= cudaStreamCaptureModeRelaxed);
  // Its work would run at once, and be missing from the graph.
  if (const auto launcher = runtime::foreignLauncher()) {
    refuse("stream capture, which cannot record the work of " + *launcher + " in this process,");
  }
  const Locked captures;
  require(!captures->streams.contains(keyOf(stream)), cudaErrorIllegalState);
  const auto capture = std::make_shared<Capture>(
      Capture{graph, graph == nullptr, keyOf(stream), std::this_thread::get_id(), mode, ++captures->lastId});
  captures.join(stream, capture).add(dependencies);
  if (capture->ownsGraph) capture->graph = createGraph();
}

// Whether the last work of every stream in the capture comes before the origin's position.
bool isJoined(const Locked& captures, const Position& origin) {
  std::set<cudaGraphNode_t> before;
  for (std::vector<cudaGraphNode_t> pending = origin.nodes; !pending.empty();) {
    cudaGraphNode_t node = pending.back();
    pending.pop_back();
    if (!before.insert(node).second) continue;
    pending.insert(pending.end(), node->dependencies.begin(), node->dependencies.end());
  }
  return std::ranges::all_of(captures->streams, [&](const auto& entry) {
    return entry.second.capture != origin.capture ||
           std::ranges::all_of(entry.second.nodes,
                               [&](cudaGraphNode_t node) { return before.contains(node); });
  });
}

cudaGraph_t endCapture(cudaStream_t stream) {
  const Locked captures;
  const Position* position = captures.find(stream);
  require(position != nullptr, cudaErrorIllegalState);
  const std::shared_ptr<Capture> capture = position->capture;
  if (capture->origin != keyOf(stream)) position->invalidate(cudaErrorStreamCaptureUnmatched);
  require(capture->mode == cudaStreamCaptureModeRelaxed || capture->thread == std::this_thread::get_id(),
          cudaErrorStreamCaptureWrongThread);

  const bool joined = isJoined(captures, *position);
  const auto belongs = [&](const auto& entry) { return entry.second.capture == capture; };
  std::erase_if(captures->streams, belongs);
  std::erase_if(captures->events, belongs);
  if ((capture->invalidated || !joined) && capture->ownsGraph) destroyGraph(capture->graph);
  require(!capture->invalidated, cudaErrorStreamCaptureInvalidated);
  require(joined, cudaErrorStreamCaptureUnjoined);
  return capture->graph;
}

}  // namespace

PerThreadScope::PerThreadScope() {
  perThreadDefault = true;
}

PerThreadScope::~PerThreadScope() {
  perThreadDefault = false;
}

CUstream resolve(cudaStream_t stream) {
  if (stream == nullptr && perThreadDefault) return CU_STREAM_PER_THREAD;
  return stream == CU_STREAM_LEGACY ? nullptr : stream;
}

CUstream resolveUncaptured(cudaStream_t stream) {
  const Locked captures;
  if (const Position* position = captures.find(stream))
    position->invalidate(cudaErrorStreamCaptureUnsupported);
  return resolve(stream);
}

bool isCapturing(cudaStream_t stream) {
  return Locked().find(stream) != nullptr;
}

void submit(cudaStream_t stream, const Work& work) {
  {
    const Locked captures;
    if (Position* position = captures.find(stream)) {
      position->requireValid();
      position->nodes = {addNode(position->capture->graph, position->nodes, work)};
      return;
    }
  }
  work.enqueue(resolve(stream));
}

bool captureRecord(cudaEvent_t event, cudaStream_t stream) {
  const Locked captures;
  captures->events.erase(event);
  const Position* position = captures.find(stream);
  if (position == nullptr) return false;
  position->requireValid();
  captures->events[event] = *position;
  return true;
}

bool captureWait(cudaStream_t stream, cudaEvent_t event) {
  const Locked captures;
  Position* position = captures.find(stream);
  const auto recorded = captures->events.find(event);
  if (recorded == captures->events.end()) {
    if (position != nullptr) position->invalidate(cudaErrorStreamCaptureIsolation);
    return false;
  }
  const Position& source = recorded->second;
  source.requireValid();
  if (position == nullptr) position = &captures.join(stream, source.capture);
  if (position->capture != source.capture) position->invalidate(cudaErrorStreamCaptureMerge);
  position->add(source.nodes);
  return true;
}

void requireUncaptured(cudaEvent_t event) {
  const Locked captures;
  const auto recorded = captures->events.find(event);
  if (recorded != captures->events.end()) recorded->second.invalidate(cudaErrorCapturedEvent);
}

void requireNoCapture() {
  const Locked captures;
  for (const auto& [key, position] : captures->streams) {
    if (position.capture->thread != std::this_thread::get_id()) continue;
    position.invalidate(cudaErrorStreamCaptureUnsupported);
  }
}

void forgetCaptured(cudaEvent_t event) {
  Locked()->events.erase(event);
}

void forgetCaptured(cudaStream_t stream) {
  Locked()->streams.erase(keyOf(stream));
}

}  // namespace adsm::cudart

using namespace adsm::cudart;

extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return call([&] { beginCapture(stream, mode, nullptr, {}); });
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                          const cudaGraphNode_t* dependencies, const cudaGraphEdgeData*,
                                          size_t count, cudaStreamCaptureMode mode) {
  return call([&] { beginCapture(stream, mode, graph, nodesOf(graph, dependencies, count)); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return call([&] {
    if (graph != nullptr) *graph = nullptr;
    cudaGraph_t captured = endCapture(stream);
    if (graph != nullptr) *graph = captured;
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** dependencies, const cudaGraphEdgeData** edgeData,
                                     size_t* count) {
  return call([&] {
    at(status) = cudaStreamCaptureStatusNone;
    const Locked captures;
    const auto entry = captures->streams.find(keyOf(stream));
    if (entry == captures->streams.end()) return;
    const Position& position = entry->second;
    *status =
        position.capture->invalidated ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
    if (id != nullptr) *id = position.capture->id;
    if (graph != nullptr) *graph = position.capture->graph;
    if (dependencies != nullptr) *dependencies = position.nodes.data();
    if (edgeData != nullptr) *edgeData = nullptr;
    if (count != nullptr) *count = position.nodes.size();
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo(stream, status);
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* dependencies,
                                                const cudaGraphEdgeData*, size_t count, unsigned flags) {
  return call([&] {
    require(flags <= cudaStreamSetCaptureDependencies);
    const Locked captures;
    Position* position = captures.find(stream);
    require(position != nullptr, cudaErrorIllegalState);
    // The caller may pass back the very array that cudaStreamGetCaptureInfo lent it.
    const std::vector nodes = nodesOf(position->capture->graph, dependencies, count);
    if (flags == cudaStreamSetCaptureDependencies) position->nodes.clear();
    position->add(nodes);
  });
}

// The mode decides which calls CUDA forbids during a capture as unsafe. Here they are all safe.
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return query([&] { std::swap(at(mode), threadMode); });
}
}
