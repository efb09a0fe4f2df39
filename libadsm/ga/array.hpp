#pragma once

#include <climits>
#include <memory>
#include <string>

#include "libadsm/ga/distribution.hpp"
#include "libadsm/ga/group.hpp"
#include "libadsm/ga/segment.hpp"

namespace adsm::ga {

// What this rank knows of another's segment, or of its own.
struct Peer {
  int rank = 0;          // in the world
  int slot = 0;          // the array's place in that rank's table
  Gate* gate = nullptr;  // null on another node
  adsmMemoryHandle handle{};
  std::atomic<std::byte*> view = nullptr;  // mapped at the first access
  std::atomic<bool> isUnmappable = false;
  std::atomic<long> populatedBegin = LONG_MAX, populatedEnd = 0;  // around what long transfers have touched
};

struct Array {
  static constexpr int firstHandle = -1000;  // as in Global Arrays

  int handle = 0;
  std::string name;
  int typeCode = 0;  // C_DBL and so on
  Type type = Type::opaque;
  long elementBytes = 0;
  int groupHandle = unset;
  bool updatesCorners = true;
  Distribution described, distribution;  // what the program said, and what follows from it

  // Once it is allocated:
  const Group* group = nullptr;
  std::unique_ptr<Segment> segment;  // null on a rank that holds nothing
  std::vector<Peer> peers;           // by rank in the group

  static constexpr int unset = -2;
  int dimensions() const { return described.dimensions; }
  const Box& whole() const { return distribution.whole(); }
  bool isMirrored() const;
  bool owns(const Block& block) const { return block.owner == group->rank; }

  void describe(int dimensions, const Index& extents, int typeCode);
  // Collective, and false on every rank if one is out of memory. It takes over any `given` adsmAlloc memory.
  bool allocate(void* given = nullptr);
  void deallocate();

  void require(const Box& patch) const {
    for (int axis = 0; axis < patch.dimensions; ++axis) {
      if (patch.first[axis] < 0 || patch.count[axis] < 1 ||
          patch.count[axis] > whole().count[axis] - patch.first[axis])
        refuse(patch);
    }
  }
  [[noreturn]] void refuse(const Box& patch) const;
  Block ownBlock() const;  // of a regular array; it is empty if this rank holds nothing
  Block blockAt(int place) const;

  // Where a peer's segment is mapped here. Null on another node, or if it cannot be.
  std::byte* viewOf(Peer& peer) const {
    std::byte* view = peer.view.load(std::memory_order_acquire);
    return view != nullptr ? view : map(peer);
  }

 private:
  static std::byte* map(Peer& peer);
};

struct ElementType {
  Type type;
  long bytes;
};
ElementType elementTypeOf(int typeCode);

Array& createArray();
Array* findArray(int handle);       // null if there is none
Array& describedArray(int handle);  // allocated or not
Array& arrayOf(int handle);         // allocated
void destroyArray(Array& array);
Array* duplicateArray(const Array& model, const char* name,
                      void* given = nullptr);  // collective; null if memory is short

// An array for the length of one collective call.
struct ArrayDeleter {
  void operator()(Array* array) const { destroyArray(*array); }
};
using TemporaryArray = std::unique_ptr<Array, ArrayDeleter>;
TemporaryArray temporaryLike(const Array& model);

}  // namespace adsm::ga
