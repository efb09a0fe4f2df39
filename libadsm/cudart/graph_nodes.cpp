// Nodes that the program describes itself, rather than captures.
#include "libadsm/cudart/graph_exec.hpp"

using namespace adsm;
using namespace adsm::cudart;

namespace {

void replace(Work& old, Work updated) {
  require(old.type == updated.type);
  old = std::move(updated);
}

Work childGraphWork(cudaGraph_t child) {
  return childWork(Schedule(checked(child)));
}

}  // namespace

// Most kinds of node can be added, changed in a graph, and changed in an instantiated graph. `work` makes the
// node's work from the parameters that follow it.
#define ADSM_ADD_NODE(name, work, ...)                                                            \
  cudaError_t name(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies, \
                   size_t count __VA_OPT__(, ) __VA_ARGS__) {                                     \
    return call([&] {                                                                             \
      require(node != nullptr);                                                                   \
      *node = addNode(graph, nodesOf(graph, dependencies, count), work);                          \
    });                                                                                           \
  }
#define ADSM_SET_NODE(name, newWork, ...)                       \
  cudaError_t name(cudaGraphNode_t node, __VA_ARGS__) {         \
    return call([&] { replace(checked(node).work, newWork); }); \
  }
#define ADSM_SET_STEP(name, newWork, ...)                                           \
  cudaError_t name(cudaGraphExec_t executable, cudaGraphNode_t node, __VA_ARGS__) { \
    return call([&] { replace(stepOf(executable, node).work, newWork); });          \
  }
#define ADSM_NODE_KIND(add, set, work, ...)        \
  ADSM_ADD_NODE(cudaGraph##add, work, __VA_ARGS__) \
  ADSM_SET_NODE(cudaGraph##set, work, __VA_ARGS__) \
  ADSM_SET_STEP(cudaGraphExec##set, work, __VA_ARGS__)

extern "C" {

ADSM_NODE_KIND(AddKernelNode, KernelNodeSetParams, kernelWork(at(launch)), const cudaKernelNodeParams* launch)
ADSM_NODE_KIND(AddMemsetNode, MemsetNodeSetParams, fillWork(at(fill)), const cudaMemsetParams* fill)
ADSM_NODE_KIND(AddHostNode, HostNodeSetParams, hostWork(at(host)), const cudaHostNodeParams* host)
ADSM_NODE_KIND(AddEventRecordNode, EventRecordNodeSetEvent, recordWork(event), cudaEvent_t event)
ADSM_NODE_KIND(AddEventWaitNode, EventWaitNodeSetEvent, waitWork(event), cudaEvent_t event)
ADSM_NODE_KIND(AddMemcpyNode, MemcpyNodeSetParams, copyWork(at(copy)), const cudaMemcpy3DParms* copy)
ADSM_NODE_KIND(AddMemcpyNode1D, MemcpyNodeSetParams1D, copyWork(destination, source, bytes, kind),
               void* destination, const void* source, size_t bytes, cudaMemcpyKind kind)
ADSM_NODE_KIND(AddMemcpyNodeToSymbol, MemcpyNodeSetParamsToSymbol,
               copyToSymbolWork(symbol, source, bytes, offset, kind), const void* symbol, const void* source,
               size_t bytes, size_t offset, cudaMemcpyKind kind)
ADSM_NODE_KIND(AddMemcpyNodeFromSymbol, MemcpyNodeSetParamsFromSymbol,
               copyFromSymbolWork(destination, symbol, bytes, offset, kind), void* destination,
               const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind)
ADSM_ADD_NODE(cudaGraphAddEmptyNode, Work{})
ADSM_ADD_NODE(cudaGraphAddChildGraphNode, childGraphWork(child), cudaGraph_t child)
ADSM_SET_STEP(cudaGraphExecChildGraphNodeSetParams, childGraphWork(child), cudaGraph_t child)

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* parameters) {
  return call([&] {
    const runtime::Launch& launch = at(checked(node).work.kernel.get()).launch;
    at(parameters) = {.func = const_cast<void*>(launch.kernel),
                      .gridDim = {launch.grid.x, launch.grid.y, launch.grid.z},
                      .blockDim = {launch.block.x, launch.block.y, launch.block.z},
                      .sharedMemBytes = static_cast<unsigned>(launch.sharedBytes),
                      .kernelParams = launch.arguments};
  });
}
}
