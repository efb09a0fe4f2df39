#include "libadsm/analysis/provenance.hpp"

#include <algorithm>
#include <utility>

#include "libadsm/analysis/evaluator.hpp"

namespace adsm::analysis {
namespace {

// The two nodes through which a pointer may come into `id`, or `never`.
std::array<NodeId, 2> inputsOf(const Graph& graph, NodeId id) {
  const Node node = graph[id];
  switch (node.op) {
    case Op::add:
    case Op::subtract:
    case Op::bitOr: return {node.operands[0], node.operands[1]};
    case Op::bitAnd:  // rounding down keeps a pointer, and any other mask may leave just a number
      if (graph.constantOf(node.operands[1]) < ~lowBits(32)) return {never, never};
      return {node.operands[0], node.operands[1]};
    case Op::select: return {node.operands[1], node.operands[2]};
    case Op::carried: return graph.sourcesOf(id);
    default: return {never, never};
  }
}

}  // namespace

std::vector<NodeId> pointerNodes(const Graph& graph, std::vector<NodeId> addresses) {
  std::vector<NodeId> nodes;
  std::vector<bool> seen(graph.size());
  while (!addresses.empty()) {
    const NodeId id = addresses.back();
    addresses.pop_back();
    if (seen[id] || graph.widthOf(id) != 64) continue;
    seen[id] = true;
    nodes.push_back(id);
    for (NodeId input : inputsOf(graph, id)) addresses.push_back(input);
  }
  std::ranges::sort(nodes);
  return nodes;
}

Provenance::Origin Provenance::Origin::operator|(const Origin& other) const {
  return {bases | other.bases, elsewhere || other.elsewhere, number || other.number,
          mixture || other.mixture};
}

Provenance::Provenance(const Graph& graph, const std::vector<NodeId>& pointerNodes,
                       const LaunchValues& launch)
    : nodes_(pointerNodes), origins_(pointerNodes.size()) {
  const bool hasCycles = std::ranges::any_of(nodes_, [&](NodeId id) { return graph[id].op == Op::carried; });
  for (bool again = true; std::exchange(again, false);) {
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      const Origin origin = origins_[index] | compute(graph, nodes_[index], launch);
      again = again || (hasCycles && origin != origins_[index]);
      origins_[index] = origin;
    }
  }
}

Provenance::Origin Provenance::originOf(NodeId id) const {
  const auto found = std::ranges::lower_bound(nodes_, id);
  return found != nodes_.end() && *found == id ? origins_[found - nodes_.begin()] : Origin{.number = true};
}

Provenance::Origin Provenance::compute(const Graph& graph, NodeId id, const LaunchValues& launch) {
  const Node node = graph[id];
  if (node.op == Op::elsewhere || node.op == Op::argumentAddress) return {.elsewhere = true};
  if (node.op == Op::argument || node.op == Op::variable) {
    const auto value = launchValueOf(node, launch);
    if (!value && node.op == Op::variable) return {.elsewhere = true};
    if (!value || *value < launch.arenaBegin || *value >= launch.arenaEnd) return {.number = true};
    const auto index = static_cast<std::size_t>(std::ranges::find(pointers_, *value) - pointers_.begin());
    if (index == 64) return {.mixture = true};
    if (index == pointers_.size()) pointers_.push_back(*value);
    return {.bases = std::uint64_t{1} << index};
  }

  const auto [first, second] = inputsOf(graph, id);
  if (first == never) return {.number = true};
  const Origin left = originOf(first), right = originOf(second);
  if (node.op == Op::select || node.op == Op::carried) return left | right;

  const auto pointerOf = [](const Origin& origin) { return Origin{origin.bases, origin.elsewhere}; };
  const bool twoPointers = left.isPointer() && right.isPointer();
  Origin result{.number = left.number && right.number, .mixture = left.mixture || right.mixture};
  if (right.number) result = result | pointerOf(left);
  if (node.op == Op::subtract) {
    // A difference of pointers leads from one array into another, if it is added to a third pointer.
    const bool withinOne = left.bases == right.bases && left.elsewhere == right.elsewhere;
    return result |
           Origin{.number = twoPointers, .mixture = right.isPointer() && (left.number || !withinOne)};
  }
  if (left.number) result = result | pointerOf(right);
  return result | Origin{.mixture = twoPointers};
}

bool Provenance::isElsewhere(NodeId address) const {
  return originOf(address) == Origin{.elsewhere = true};
}

bool Provenance::isOnePointer(NodeId address) const {
  const Origin origin = originOf(address);
  return !origin.number && !origin.mixture;
}

std::vector<std::uint64_t> Provenance::basesOf(NodeId address) const {
  const Origin origin = originOf(address);
  std::vector<std::uint64_t> bases;
  if (origin.elsewhere || !isOnePointer(address)) return bases;
  for (std::size_t index = 0; index < pointers_.size(); ++index) {
    if ((origin.bases >> index & 1) != 0) bases.push_back(pointers_[index]);
  }
  return bases;
}

}  // namespace adsm::analysis
