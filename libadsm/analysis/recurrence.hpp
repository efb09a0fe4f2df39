// Solves a loop: what its registers hold in any iteration, and which iteration is the last.
#pragma once

#include <optional>
#include <vector>

#include "libadsm/analysis/graph.hpp"

namespace adsm::analysis {

class Recurrences {
 public:
  // The loop's body was walked once, making the nodes from `oldest` on. `carried` stood for its registers,
  // and has its sources set. `repeats` is the condition under which an iteration is followed by another.
  Recurrences(Graph& graph, NodeId oldest, const std::vector<NodeId>& carried, NodeId repeats);

  // An expression from the walk, as it is in an arbitrary iteration, or in the last one.
  NodeId during(NodeId id) { return graph_.substitute(id, oldest_, during_); }
  NodeId atExit(NodeId id) { return graph_.substitute(id, oldest_, atExit_); }

  NodeId iteration() const { return iteration_; }
  NodeId runs() const { return runs_; }  // the condition that the arbitrary iteration takes place

 private:
  // start + k * step in iteration k.
  struct Progression {
    NodeId start = never, step = never;
  };

  bool varies(NodeId id);
  bool followsProgressions(NodeId id);
  std::optional<NodeId> increment(NodeId id, NodeId carried, unsigned width);
  void findProgression(NodeId carried);
  std::optional<NodeId> estimateOf(NodeId carried, NodeId repeats);
  std::optional<Progression> progressionOf(NodeId id, unsigned width);
  std::optional<NodeId> firstFailure(NodeId test, bool outcome);
  void countIterations(NodeId repeats);
  Graph::Replacements progressionsAt(NodeId counter);
  Graph::Replacements valuesAt(NodeId counter);

  Graph& graph_;
  NodeId oldest_;
  NodeId iteration_ = never, last_ = never, runs_ = always;
  std::vector<std::pair<NodeId, Progression>> progressions_;
  std::vector<NodeId> followers_;  // registers that are computed anew from the progressions each time round
  boost::unordered_flat_map<NodeId, bool> varies_, follows_;
  boost::unordered_flat_map<NodeId, std::optional<NodeId>> increments_;
  Graph::Replacements estimates_, during_, atExit_;
};

}  // namespace adsm::analysis
