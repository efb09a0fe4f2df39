// What a tiled kernel keeps in shared memory and in registers.
#pragma once

#include "apps/map/thread_code.hpp"

namespace adsm::map {

inline const std::string stepId = "#k";  // isl's name for the counter of the tiled loop

// Accesses that are served by one variable. `elements` has a point for each value of the parameters that
// matter.
struct Cached {
  std::vector<const Access*> accesses;
  Set elements;
  Set stored;     // of a register: the parameters for which it is written
  int axis = -1;  // of a tile: the thread axis that it follows besides the loop, if any
  bool isContiguousInLoop = true;
};

// Statements that follow each other in a thread.
struct Phase {
  std::vector<const Kernel::Part*> parts;
  const Loop* loop = nullptr;  // null: they run as in any other kernel
  std::vector<Set> instances;  // of each part, with the loop's counter as a parameter
  std::vector<Cached> tiles, registers;
};

// Empty if nothing is worth a tile.
std::vector<Phase> planTiles(const ThreadCode& thread);

}  // namespace adsm::map
