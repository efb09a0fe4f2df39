// Which rank owns each element of an array, and where it lies in that rank's memory. Plain arithmetic.
#pragma once

#include <cstdint>
#include <vector>

#include "libadsm/ga/box.hpp"

namespace adsm::ga {

// One dimension, cut into blocks.
struct Axis {
  long extent = 0, ghosts = 0;
  long blockSize = 0;        // if all blocks but the last have one size
  std::vector<long> starts;  // otherwise
  long ranks = 1;            // along this side of a grid of ranks

  long blocks() const { return blockSize != 0 ? divideUp(extent, blockSize) : std::ssize(starts); }
  long blockOf(long index) const {
    return blockSize != 0 ? index / blockSize : std::ranges::upper_bound(starts, index) - starts.begin() - 1;
  }
  long startOf(long block) const {
    return blockSize != 0               ? std::min(block * blockSize, extent)
           : block < std::ssize(starts) ? starts[block]
                                        : extent;
  }
  bool operator==(const Axis&) const = default;
};

struct Block {
  Box box;
  int owner;      // a rank of the array's group
  long offset;    // of its first element in the owner's memory, in bytes
  Index strides;  // in bytes

  long offsetOf(const Index& index) const { return offset + box.offsetOf(index, strides); }
};

class Distribution {
 public:
  enum class Kind : std::uint8_t {
    regular,     // one block for each rank; only these have ghost cells
    roundRobin,  // blocks are dealt to the ranks in turn
    tiled,       // blocks are dealt to a grid of ranks, and each is contiguous
    scalapack,   // the same, but a rank's blocks form one array
  };

  // What a program says of an array before it is allocated.
  Kind kind = Kind::regular;
  int dimensions = 0;
  std::array<Axis, mostDimensions> axes;
  Index chunk{};
  std::vector<int> owners;  // the ranks that hold data; all, if none are named

  // Checks that, cuts a regular array that has no cuts, and makes the rest usable.
  void complete(int ranks, long elementBytes);

  const Box& whole() const { return whole_; }
  Box grid() const;  // of blocks
  Block block(const Index& coordinates) const;
  long numberOf(const Index& coordinates) const {
    return grid().offsetOf(coordinates, grid().denseStrides(1));
  }
  long bytesOf(int rank) const;
  int placeOf(int rank) const;  // among the owners; -1 if it is none
  bool hasGhosts() const;
  bool isLike(const Distribution& other) const;  // ghost cells apart

  // The coordinates of the blocks that a box, which is not empty, touches.
  Box blocksIn(const Box& box) const {
    Box blocks;
    blocks.dimensions = dimensions;
    for (int axis = 0; axis < dimensions; ++axis) {
      blocks.first[axis] = axes[axis].blockOf(box.first[axis]);
      blocks.count[axis] =
          box.count[axis] == 1 ? 1 : axes[axis].blockOf(box.last(axis)) + 1 - blocks.first[axis];
    }
    return blocks;
  }

  // Calls visit(block, the part of `box` in it) where that is not empty.
  template <typename Visit>
  void forEachBlock(const Box& box, const Visit& visit) const {
    if (box.elements() == 0) return;
    const Box blocks = blocksIn(box);
    if (blocks.elements() == 1) return visit(block(blocks.first), box);
    blocks.forEach([&](const Index& coordinates) {
      const Block found = block(coordinates);
      if (found.box.elements() != 0) visit(found, found.box & box);
    });
  }

 private:
  void cutEvenly();
  void checkAxes() const;
  int placeOfBlock(const Index& coordinates) const;

  Box whole_{};
  long elementBytes_ = 0;
  std::vector<long> offsets_;  // of each contiguous block of a cyclic array
  std::vector<long> bytes_;    // of each owner of those
};

}  // namespace adsm::ga
