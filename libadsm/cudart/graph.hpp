// Graphs are lists of recorded work. As in CUDA, one graph is used by one thread at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "libadsm/cudart/work.hpp"

struct CUgraphNode_st {
  cudaGraph_t graph = nullptr;
  std::uint64_t id = 0;  // never reused, unlike the address
  adsm::cudart::Work work;
  std::vector<cudaGraphNode_t> dependencies;
};

struct CUgraph_st {
  std::vector<std::unique_ptr<CUgraphNode_st>> nodes;  // in the order they were added
};

namespace adsm::cudart {

// A handle that is not live is an invalid value.
CUgraph_st& checked(cudaGraph_t graph);
CUgraphNode_st& checked(cudaGraphNode_t node);
std::vector<cudaGraphNode_t> nodesOf(cudaGraph_t graph, const cudaGraphNode_t* nodes, std::size_t count);

cudaGraph_t createGraph();
void destroyGraph(cudaGraph_t graph);
cudaGraphNode_t addNode(cudaGraph_t graph, std::vector<cudaGraphNode_t> dependencies, Work work);

// A graph's work, frozen. Running the steps one after another keeps every dependency.
struct Schedule {
  struct Step {
    std::uint64_t node = 0;
    Work work;
    std::vector<std::size_t> dependencies;  // indices of steps, sorted
    bool enabled = true;
  };
  std::vector<Step> steps;         // in the graph's order
  std::vector<std::size_t> order;  // indices of steps, each after its dependencies

  explicit Schedule(const CUgraph_st& graph);  // a cycle is an invalid value
  void enqueue(CUstream stream) const;
};

Work childWork(Schedule schedule);

}  // namespace adsm::cudart
