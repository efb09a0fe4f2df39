// A kernel reduced, once for all launches, to the address and the condition of each access to global memory.
#pragma once

#include <cstdint>
#include <vector>

#include "libadsm/analysis/effects.hpp"
#include "libadsm/analysis/graph.hpp"
#include "libadsm/ptx/ir.hpp"

namespace adsm::analysis {

struct SymbolicAccess {
  ptx::Site site;
  MemoryEffect effect;
  NodeId address = never;    // with an effect of size 0, only the kind of memory that this points to counts
  NodeId condition = never;  // holds for exactly the threads and iterations that make the access
  std::size_t work = 0;      // the entry of Summary::work for its nest of loops
};

// Instructions that run once for each iteration of the same nest of loops.
struct Work {
  double instructions = 0;
  std::vector<NodeId> iterations;  // one for each loop
};

struct Summary {
  Graph graph;
  std::vector<SymbolicAccess> accesses;
  std::vector<Work> work;

  std::vector<NodeId> addresses() const;  // of the accesses
};

// For a kernel that is too hard, each instruction that can touch global memory may touch any.
Summary summarise(const ptx::Module& module, std::uint32_t kernel, const ptx::Reach& reach);

}  // namespace adsm::analysis
