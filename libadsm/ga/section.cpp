#include "libadsm/ga/section.hpp"

#include <cstdlib>

namespace adsm::ga {
namespace {

Index operandStrides(const Section& section, const Index& ofArray) {
  Index strides{};
  for (int axis = 0; axis < section.dimensions; ++axis) {
    if (section.axes[axis] != Section::noAxis) strides[axis] = ofArray[section.axes[axis]];
  }
  return strides;
}

}  // namespace

Section Section::transposed() const {
  Section turned = *this;
  std::reverse(turned.axes.begin(), turned.axes.begin() + dimensions);
  return turned;
}

Box Section::shape() const {
  Box shape{dimensions};
  for (int axis = 0; axis < dimensions; ++axis)
    shape.count[axis] = axes[axis] != noAxis ? box.count[axes[axis]] : 1;
  return shape;
}

Box Section::inArray(const Box& part) const {
  Box elements = box;
  for (int axis = 0; axis < dimensions; ++axis) {
    if (axes[axis] == noAxis) continue;
    elements.first[axes[axis]] += part.first[axis];
    elements.count[axes[axis]] = part.count[axis];
  }
  return elements;
}

Box Section::inShape(const Box& elements, Box part) const {
  for (int axis = 0; axis < dimensions; ++axis) {
    if (axes[axis] == noAxis) continue;
    part.first[axis] = elements.first[axes[axis]] - box.first[axes[axis]];
    part.count[axis] = elements.count[axes[axis]];
  }
  return part;
}

const Processor& processorFor(const Array& output, std::span<const Section> inputs) {
  if (!output.segment || output.type == Type::opaque) return onHost;
  Segment::Residence all = output.segment->residence();
  if (all.devices > all.host) return onDevices;
  const bool isOnDevicesToo = all.devices != 0 && all.devices == all.host;
  if (!inputs.empty()) all = {};
  for (const Section& input : inputs) {
    const Segment::Residence own =
        input.array->segment ? input.array->segment->residence() : Segment::Residence{};
    all = {all.host + own.host, all.devices + own.devices};
  }
  if (all.devices != 0 || all.host != 0) return all.devices >= all.host ? onDevices : onHost;
  // What is nowhere yet follows this rank's other arrays, unless it is as small as counters are.
  constexpr long worthAKernel = 64 << 10;
  const bool follows =
      output.segment->isBlank() && output.segment->bytes() >= worthAKernel && Segment::anyHasMetADevice();
  return isOnDevicesToo || follows ? onDevices : onHost;
}

Buffer ownMemory(const Section& section, const Block& block, const Index& first) {
  return {section.array->segment->data() + block.offsetOf(first), operandStrides(section, block.strides)};
}

std::byte* Input::allocate(long bytes, const Processor& processor) {
  if (&processor == &onHost) {
    copy_ = {std::malloc(bytes), std::free};
    if (!copy_) fail("out of memory for a copy of %ld bytes", bytes);
  } else {
    void* memory = nullptr;
    check(adsmAlloc(&memory, bytes));
    copy_ = {memory, [](void* shared) { check(adsmFree(shared)); }};
  }
  return static_cast<std::byte*>(copy_.get());
}

Input::Input(const Section& section, const Box& part, const Processor& processor) {
  Array& array = *section.array;
  const Box elements = section.inArray(part), blocks = array.distribution.blocksIn(elements);
  if (const Block block = array.distribution.block(blocks.first);
      blocks.elements() == 1 && array.owns(block)) {
    memory_ = ownMemory(section, block, elements.first);
    return;
  }
  memory_ = {allocate(elements.elements() * array.elementBytes, processor),
             operandStrides(section, elements.denseStrides(array.elementBytes))};
  transfer(array, Verb::get, elements, memory_.data);
}

Input::Input(const Section& section, const Box& lead, const Box& part, const Processor& processor) {
  Array& array = *section.array;
  memory_ = {allocate(part.elements() * array.elementBytes, processor),
             part.denseStrides(array.elementBytes)};
  const Box shape = section.shape();
  const int inner = shape.dimensions - 1;
  Box rows = part;
  const long width = std::exchange(rows.count[part.dimensions - 1], 1);
  Buffer next{memory_.data};
  next.strides.fill(array.elementBytes);
  Pending pending;
  rows.forEach([&](const Index& row) {
    long position = lead.offsetOf(row, lead.denseStrides(1));
    for (const long end = position + width; position < end;) {
      Box run{shape.dimensions, shape.at(position), allOnes};
      run.count[inner] = std::min(shape.count[inner] - run.first[inner], end - position);
      startTransfer(array, {Verb::get}, section.inArray(run), next, pending);
      position += run.count[inner];
      next.data += run.count[inner] * array.elementBytes;
    }
  });
  finish(pending);
}

void cutAtBlocks(const Section& section, const Box& part, const std::function<void(const Box&)>& visit) {
  constexpr long mostParts = 64;
  const Distribution& distribution = section.array->distribution;
  const Box elements = section.inArray(part);
  if (distribution.blocksIn(elements).elements() > mostParts) return visit(part);
  distribution.forEachBlock(elements,
                            [&](const Block&, const Box& inBlock) { visit(section.inShape(inBlock, part)); });
}

void forEachOwnPart(const Section& section, const std::function<void(const Box&, const Buffer&)>& visit) {
  const Array& array = *section.array;
  array.distribution.forEachBlock(section.box, [&](const Block& block, const Box& elements) {
    if (array.owns(block))
      visit(section.inShape(elements, section.shape()), ownMemory(section, block, elements.first));
  });
}

void forEachLoops(Type type, long elementBytes, const Box& shape, std::span<const Buffer> operands,
                  const std::function<void(const Loops&, long position)>& visit) {
  // Axes join where every operand is contiguous across them. The joined ones fill the arrays from the end.
  constexpr int x = mostDimensions - 1, y = x - 1, z = y - 1;
  Box joined{mostDimensions, {}, allOnes};
  std::array<Index, mostOperands> strides{};
  int inner = mostDimensions;
  for (int axis = shape.dimensions - 1; axis >= 0; --axis) {
    if (shape.count[axis] == 1) continue;
    bool joins = inner != mostDimensions;
    for (std::size_t operand = 0; operand < operands.size() && joins; ++operand) {
      joins = operands[operand].strides[axis] == strides[operand][inner] * joined.count[inner];
    }
    if (!joins) {
      --inner;
      for (std::size_t operand = 0; operand < operands.size(); ++operand)
        strides[operand][inner] = operands[operand].strides[axis];
    }
    joined.count[inner] *= shape.count[axis];
  }

  // Each call's elements are consecutive in the shape.
  Index steps = allOnes;
  steps[x] = joined.count[x];
  steps[y] = std::min(joined.count[y], Loops::longestOuter);
  steps[z] = steps[y] == joined.count[y] ? Loops::longestOuter : 1;
  Box calls = joined;
  for (const int axis : {x, y, z}) calls.count[axis] = divideUp(joined.count[axis], steps[axis]);
  calls.forEach([&](Index first) {
    for (const int axis : {y, z}) first[axis] *= steps[axis];
    Loops loops{type,
                {steps[x], std::min(steps[y], joined.count[y] - first[y]),
                 std::min(steps[z], joined.count[z] - first[z])}};
    for (std::size_t operand = 0; operand < operands.size(); ++operand) {
      const Index& own = strides[operand];
      loops.operands[operand] = {operands[operand].data + joined.offsetOf(first, own),
                                 {own[x] / elementBytes, own[y] / elementBytes, own[z] / elementBytes}};
    }
    visit(loops, joined.offsetOf(first, joined.denseStrides(1)));
  });
}

}  // namespace adsm::ga
