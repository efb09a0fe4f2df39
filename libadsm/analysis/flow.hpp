// A function's basic blocks, its loops, and which values are still needed where.
#pragma once

#include <cstdint>
#include <vector>

#include "libadsm/analysis/budget.hpp"
#include "libadsm/analysis/storage.hpp"
#include "libadsm/ptx/ir.hpp"

namespace adsm::analysis {

using BlockId = std::uint32_t;
inline constexpr BlockId noBlock = ~BlockId{0};

struct Block {
  std::uint32_t begin = 0, end = 0;  // in Function::body
  std::vector<BlockId> targets;      // of the branch or `ret` that ends it
  BlockId next = noBlock;            // where it goes otherwise
  BlockId loop = noBlock;            // the head of the innermost loop that holds it
  BlockId outerLoop = noBlock;       // for a loop's head: the head of the loop around
  std::vector<Place> live;           // on entry, in ascending order
  std::vector<Place> changed;        // for a loop's head: those of `live` that the loop writes
};

// Only reachable blocks are kept, in reverse postorder: the entry is 0, and only an edge to a loop's head
// goes back.
struct Flow {
  Flow(const ptx::Function& function, Budget& budget);  // throws TooHard if a loop has several entries

  bool isInside(BlockId block, BlockId loop) const;
  // The last block is empty, and `ret` goes there. Threads that end go to `noBlock`.
  BlockId returnBlock() const { return static_cast<BlockId>(blocks.size() - 1); }

  Storage storage;
  std::vector<Block> blocks;
};

}  // namespace adsm::analysis
