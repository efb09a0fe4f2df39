// Instantiated graphs. A launch replays the steps in its stream, so each is planned and split like any other.
#include "libadsm/cudart/graph_exec.hpp"

#include <algorithm>

#include "libadsm/cudart/capture.hpp"
#include "libadsm/cudart/table.hpp"

struct CUgraphExec_st {
  adsm::cudart::Schedule schedule;
  unsigned long long flags = 0;
  CUevent lastLaunch = nullptr;  // launches of one graph never overlap, whatever their streams
};

namespace adsm::cudart {
namespace {

using Executables = Table<cudaGraphExec_t, std::shared_ptr<CUgraphExec_st>>;

CUgraphExec_st& executableAt(cudaGraphExec_t executable) {
  return *immortal<Executables>().get(executable);
}

cudaGraphExecUpdateResultInfo compare(const Schedule& old, const Schedule& updated, const CUgraph_st& graph) {
  if (old.steps.size() != updated.steps.size()) return {cudaGraphExecUpdateErrorTopologyChanged};
  for (std::size_t index = 0; index < old.steps.size(); ++index) {
    if (old.steps[index].dependencies != updated.steps[index].dependencies) {
      return {cudaGraphExecUpdateErrorTopologyChanged, graph.nodes[index].get()};
    }
    if (old.steps[index].work.type != updated.steps[index].work.type) {
      return {cudaGraphExecUpdateErrorNodeTypeChanged, graph.nodes[index].get()};
    }
  }
  return {cudaGraphExecUpdateSuccess};
}

}  // namespace

Schedule::Step& stepOf(cudaGraphExec_t executable, cudaGraphNode_t node) {
  auto& steps = executableAt(executable).schedule.steps;
  const auto step = std::ranges::find(steps, checked(node).id, &Schedule::Step::node);
  require(step != steps.end());
  return *step;
}

}  // namespace adsm::cudart

using namespace adsm;
using namespace adsm::cudart;

extern "C" {

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return call([&] {
    require(executable != nullptr);
    if ((flags & cudaGraphInstantiateFlagDeviceLaunch) != 0) refuse("cudaGraphInstantiateFlagDeviceLaunch");
    const auto made = std::make_shared<CUgraphExec_st>(
        CUgraphExec_st{Schedule(checked(graph)), flags, runtime::createEvent(cudaEventDisableTiming)});
    immortal<Executables>().set(made.get(), made);
    *executable = made.get();
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t* executable, cudaGraph_t graph,
                                           cudaGraphInstantiateParams* parameters) {
  return call([&] {
    const cudaError_t code = cudaGraphInstantiate(executable, graph, at(parameters).flags);
    parameters->errNode_out = nullptr;
    parameters->result_out = code == cudaSuccess ? cudaGraphInstantiateSuccess : cudaGraphInstantiateError;
    require(code == cudaSuccess, code);
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return call([&] {
    runtime::destroyEvent(executableAt(executable).lastLaunch);
    immortal<Executables>().take(executable);
  });
}

cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t executable, unsigned long long* flags) {
  return call([&] { at(flags) = executableAt(executable).flags; });
}

// The steps are on the host, so there is nothing to send ahead.
cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t) {
  return call([&] { executableAt(executable); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return call([&] {
    const CUgraphExec_st& graph = executableAt(executable);
    if (isCapturing(stream)) return submit(stream, childWork(graph.schedule));
    runtime::waitForEvent(resolve(stream), graph.lastLaunch);
    graph.schedule.enqueue(resolve(stream));
    runtime::recordEvent(graph.lastLaunch, resolve(stream));
  });
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo* result) {
  return call([&] {
    Schedule& schedule = executableAt(executable).schedule;
    Schedule updated(checked(graph));
    at(result) = compare(schedule, updated, *graph);
    require(result->result == cudaGraphExecUpdateSuccess, cudaErrorGraphExecUpdateFailure);
    for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
      schedule.steps[index].work = std::move(updated.steps[index].work);
    }
  });
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned enabled) {
  return call([&] { stepOf(executable, node).enabled = enabled != 0; });
}

cudaError_t cudaGraphNodeGetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned* enabled) {
  return call([&] { at(enabled) = stepOf(executable, node).enabled ? 1 : 0; });
}
}
