#include "libadsm/cudart/graph.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <set>

#include "libadsm/cudart/table.hpp"

namespace adsm::cudart {
namespace {

using Graphs = Table<cudaGraph_t, std::shared_ptr<CUgraph_st>>;
using Nodes = Table<cudaGraphNode_t, cudaGraph_t>;

std::atomic<std::uint64_t> lastNodeId = 0;

}  // namespace

CUgraph_st& checked(cudaGraph_t graph) {
  return *immortal<Graphs>().get(graph);
}

CUgraphNode_st& checked(cudaGraphNode_t node) {
  immortal<Nodes>().get(node);
  return *node;
}

std::vector<cudaGraphNode_t> nodesOf(cudaGraph_t graph, const cudaGraphNode_t* nodes, std::size_t count) {
  checked(graph);
  require(nodes != nullptr || count == 0);
  for (cudaGraphNode_t node : std::span(nodes, count)) require(checked(node).graph == graph);
  return {nodes, nodes + count};
}

cudaGraph_t createGraph() {
  const auto graph = std::make_shared<CUgraph_st>();
  immortal<Graphs>().set(graph.get(), graph);
  return graph.get();
}

void destroyGraph(cudaGraph_t graph) {
  for (const auto& node : checked(graph).nodes) immortal<Nodes>().take(node.get());
  immortal<Graphs>().take(graph);
}

cudaGraphNode_t addNode(cudaGraph_t graph, std::vector<cudaGraphNode_t> dependencies, Work work) {
  auto node = std::make_unique<CUgraphNode_st>(
      CUgraphNode_st{graph, ++lastNodeId, std::move(work), std::move(dependencies)});
  cudaGraphNode_t handle = checked(graph).nodes.emplace_back(std::move(node)).get();
  immortal<Nodes>().set(handle, graph);
  return handle;
}

Schedule::Schedule(const CUgraph_st& graph) {
  std::map<cudaGraphNode_t, std::size_t> indices;
  for (const auto& node : graph.nodes) indices.emplace(node.get(), indices.size());

  std::vector<std::vector<std::size_t>> dependents(graph.nodes.size());
  std::vector<std::size_t> unmet;
  std::set<std::size_t> ready;
  for (const auto& node : graph.nodes) {
    const std::size_t index = steps.size();
    Step& step = steps.emplace_back(Step{node->id, node->work});
    for (cudaGraphNode_t dependency : node->dependencies) {
      step.dependencies.push_back(indices.at(dependency));
      dependents[step.dependencies.back()].push_back(index);
    }
    std::ranges::sort(step.dependencies);
    unmet.push_back(step.dependencies.size());
    if (step.dependencies.empty()) ready.insert(index);
  }

  // The earliest ready step goes first, so captured work runs in the order in which it was issued.
  while (!ready.empty()) {
    order.push_back(ready.extract(ready.begin()).value());
    for (const std::size_t dependent : dependents[order.back()]) {
      if (--unmet[dependent] == 0) ready.insert(dependent);
    }
  }
  require(order.size() == steps.size());
}

void Schedule::enqueue(CUstream stream) const {
  for (const std::size_t index : order) {
    if (steps[index].enabled) steps[index].work.enqueue(stream);
  }
}

Work childWork(Schedule schedule) {
  return {cudaGraphNodeTypeGraph, [frozen = std::make_shared<const Schedule>(std::move(schedule))](
                                      CUstream stream) { frozen->enqueue(stream); }};
}

namespace {

// CUDA's way to return a list: a null array asks for the count, and spare places are cleared.
void returnNodes(const std::vector<cudaGraphNode_t>& nodes, cudaGraphNode_t* array, std::size_t* count,
                 cudaGraphEdgeData* edgeData = nullptr) {
  const std::size_t places = array != nullptr ? at(count) : 0;
  for (std::size_t index = 0; index < places; ++index) {
    array[index] = index < nodes.size() ? nodes[index] : nullptr;
    if (edgeData != nullptr) edgeData[index] = {};
  }
  at(count) = array != nullptr ? std::min(places, nodes.size()) : nodes.size();
}

template <typename Predicate>
std::vector<cudaGraphNode_t> nodesWhere(cudaGraph_t graph, const Predicate& predicate) {
  std::vector<cudaGraphNode_t> nodes;
  for (const auto& node : checked(graph).nodes) {
    if (predicate(*node)) nodes.push_back(node.get());
  }
  return nodes;
}

bool dependsOn(const CUgraphNode_st& node, cudaGraphNode_t dependency) {
  return std::ranges::find(node.dependencies, dependency) != node.dependencies.end();
}

}  // namespace
}  // namespace adsm::cudart

using namespace adsm::cudart;

extern "C" {

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return call([&] {
    require(graph != nullptr && flags == 0);
    *graph = createGraph();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call([&] { destroyGraph(graph); });
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t original) {
  return call([&] {
    const CUgraph_st& source = checked(original);
    require(clone != nullptr);
    *clone = createGraph();
    std::map<cudaGraphNode_t, cudaGraphNode_t> twins;
    for (const auto& node : source.nodes) twins[node.get()] = addNode(*clone, node->dependencies, node->work);
    for (const auto& node : (*clone)->nodes) {
      for (cudaGraphNode_t& dependency : node->dependencies) dependency = twins.at(dependency);
    }
  });
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t node) {
  return call([&] {
    auto& nodes = checked(node).graph->nodes;
    immortal<Nodes>().take(node);
    for (const auto& other : nodes) std::erase(other->dependencies, node);
    std::erase_if(nodes, [&](const auto& other) { return other.get() == node; });
  });
}

// Edge data only ever lets a kernel start early, so a full dependency serves for every kind.
cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, const cudaGraphEdgeData*, size_t count) {
  return call([&] {
    const std::vector sources = nodesOf(graph, from, count), targets = nodesOf(graph, to, count);
    for (std::size_t edge = 0; edge < count; ++edge) {
      require(sources[edge] != targets[edge] && !dependsOn(*targets[edge], sources[edge]));
      targets[edge]->dependencies.push_back(sources[edge]);
    }
  });
}

cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                        const cudaGraphNode_t* to, const cudaGraphEdgeData*, size_t count) {
  return call([&] {
    const std::vector sources = nodesOf(graph, from, count), targets = nodesOf(graph, to, count);
    for (std::size_t edge = 0; edge < count; ++edge) {
      require(std::erase(targets[edge]->dependencies, sources[edge]) != 0);
    }
  });
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  return call([&] { at(type) = checked(node).work.type; });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return call([&] { returnNodes(nodesWhere(graph, [](const auto&) { return true; }), nodes, count); });
}

cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  const auto isRoot = [](const CUgraphNode_st& node) { return node.dependencies.empty(); };
  return call([&] { returnNodes(nodesWhere(graph, isRoot), nodes, count); });
}

cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                         cudaGraphEdgeData* edgeData, size_t* count) {
  return call([&] { returnNodes(checked(node).dependencies, nodes, count, edgeData); });
}

cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                           cudaGraphEdgeData* edgeData, size_t* count) {
  const auto isDependent = [&](const CUgraphNode_st& other) { return dependsOn(other, node); };
  return call([&] { returnNodes(nodesWhere(checked(node).graph, isDependent), nodes, count, edgeData); });
}

cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to,
                              cudaGraphEdgeData* edgeData, size_t* count) {
  return call([&] {
    require((from == nullptr) == (to == nullptr));
    std::vector<cudaGraphNode_t> sources, targets;
    for (const auto& node : checked(graph).nodes) {
      sources.insert(sources.end(), node->dependencies.begin(), node->dependencies.end());
      targets.resize(sources.size(), node.get());
    }
    std::size_t places = at(count);
    returnNodes(sources, from, &places);
    returnNodes(targets, to, count, edgeData);
  });
}
}
