// Patches of arrays as operands: where an operation on them runs, and how its inputs get there.
#pragma once

#include <functional>
#include <span>

#include "libadsm/ga/loops.hpp"
#include "libadsm/ga/transfer.hpp"

namespace adsm::ga {

struct Section {
  static constexpr long noAxis = -1;

  Array* array;
  Box box;
  // The operand's axes, as axes of the array. It does not vary along one that is `noAxis`.
  int dimensions = box.dimensions;
  Index axes{0, 1, 2, 3, 4, 5, 6};

  static Section of(Array& array) { return {&array, array.whole()}; }
  Section transposed() const;
  Box shape() const;  // from 0
  // The elements of the array for a part of the operand's shape, and the reverse.
  Box inArray(const Box& part) const;
  Box inShape(const Box& elements, Box part) const;
  bool overlaps(const Section& other) const {
    return array == other.array && (box & other.box).elements() != 0;
  }
};

// Where most of the data is. An output is not taken off a device.
const Processor& processorFor(const Array& output, std::span<const Section> inputs);

// This rank's bytes of a block, laid out as the operand is.
Buffer ownMemory(const Section& section, const Block& block, const Index& first);

// Where a processor may read a part of an operand: in this rank's patch, or in a copy that this object holds.
class Input {
 public:
  Input(const Section& section, const Box& part, const Processor& processor);
  // For an operand of another shape than `lead`, whose elements pair up with that one's in C's order.
  Input(const Section& section, const Box& lead, const Box& part, const Processor& processor);

  const Buffer& memory() const { return memory_; }

 private:
  std::byte* allocate(long bytes, const Processor& processor);

  Buffer memory_{};
  std::unique_ptr<void, void (*)(void*)> copy_{nullptr, nullptr};
};

// Calls visit(smaller part) so that each lies in one block, unless that makes very many.
void cutAtBlocks(const Section& section, const Box& part, const std::function<void(const Box&)>& visit);
// Calls visit(part of the shape, its memory) for what this rank owns.
void forEachOwnPart(const Section& section, const std::function<void(const Box&, const Buffer&)>& visit);
// Calls visit(loops, the position of their first element in the shape) until they have covered it.
void forEachLoops(Type type, long elementBytes, const Box& shape, std::span<const Buffer> operands,
                  const std::function<void(const Loops&, long position)>& visit);

}  // namespace adsm::ga
