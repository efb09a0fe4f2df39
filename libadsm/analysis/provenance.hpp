// Which of a launch's pointers each address comes from.
#pragma once

#include <cstdint>
#include <vector>

#include "libadsm/analysis/footprint.hpp"
#include "libadsm/analysis/graph.hpp"

namespace adsm::analysis {

// The nodes that may pass a pointer on to one of `addresses`, those included, in ascending order.
std::vector<NodeId> pointerNodes(const Graph& graph, std::vector<NodeId> addresses);

class Provenance {
 public:
  Provenance(const Graph& graph, const std::vector<NodeId>& pointerNodes, const LaunchValues& launch);

  bool isElsewhere(NodeId address) const;                    // in no memory that a footprint covers
  bool isOnePointer(NodeId address) const;                   // plus an offset, whichever pointer that is
  std::vector<std::uint64_t> basesOf(NodeId address) const;  // empty unless it surely comes from one of them

 private:
  // All that a value may be.
  struct Origin {
    std::uint64_t bases = 0;  // a bit for each of `pointers_`
    bool elsewhere = false;
    bool number = false;   // or a pointer that came from nothing known
    bool mixture = false;  // of several pointers

    bool isPointer() const { return bases != 0 || elsewhere; }
    Origin operator|(const Origin& other) const;
    bool operator==(const Origin&) const = default;
  };

  Origin originOf(NodeId id) const;
  Origin compute(const Graph& graph, NodeId id, const LaunchValues& launch);

  const std::vector<NodeId>& nodes_;
  std::vector<Origin> origins_;  // of `nodes_`
  std::vector<std::uint64_t> pointers_;
};

}  // namespace adsm::analysis
