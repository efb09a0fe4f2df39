#include "libadsm/analysis/relevance.hpp"

#include <algorithm>

namespace adsm::analysis {
namespace {

// Marks the nodes that evaluating `pending`, or finding their pointers, may look at.
std::vector<bool> sliceOf(const Graph& graph, std::vector<NodeId> pending) {
  std::vector<bool> marks(graph.size());
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (marks[id]) continue;
    marks[id] = true;
    const Node node = graph[id];
    pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    if (node.op == Op::carried && node.width == 64) {
      for (NodeId source : graph.sourcesOf(id)) pending.push_back(source);
    }
  }
  return marks;
}

}  // namespace

void forgetTestsOnData(Summary& summary) {
  Graph& graph = summary.graph;
  const std::vector<bool> inAddress = sliceOf(graph, summary.addresses());
  std::vector<bool> isData(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node node = graph[id];
    const bool usesData = isData[node.operands[0]] || isData[node.operands[1]];
    switch (node.op) {
      case Op::unknown:
      case Op::carried: isData[id] = !inAddress[id]; break;
      case Op::add:
      case Op::subtract:
      case Op::multiply:
      case Op::bitXor:
      case Op::resize: isData[id] = usesData; break;
      case Op::less:
      case Op::equal:
        if (usesData) graph.forget(id);
        break;
      default: break;
    }
  }
}

std::vector<bool> relevantArgumentsOf(const Summary& summary, std::size_t size) {
  std::vector<NodeId> roots = summary.addresses();
  for (const SymbolicAccess& access : summary.accesses) roots.push_back(access.condition);
  for (const Work& work : summary.work)
    roots.insert(roots.end(), work.iterations.begin(), work.iterations.end());
  const std::vector<bool> used = sliceOf(summary.graph, std::move(roots));

  std::vector<bool> relevant(size);
  for (NodeId id = 0; id < used.size(); ++id) {
    const Node node = summary.graph[id];
    if (!used[id] || node.op != Op::argument) continue;
    for (std::size_t byte = node.value; byte < std::min(size, node.value + node.width / 8); ++byte)
      relevant[byte] = true;
  }
  return relevant;
}

}  // namespace adsm::analysis
