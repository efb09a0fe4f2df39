#include "libadsm/ga/operations.hpp"

#include "libadsm/ga/world.hpp"
#include "os/file_pages.hpp"

namespace adsm::ga {
namespace {

using Visit = std::function<void(const Box& part, std::span<const Buffer> operands)>;

// The operand with its axes laid along those of `lead`, if the two differ only in axes of one element.
std::optional<Section> alignedWith(const Box& lead, const Section& operand) {
  const Box shape = operand.shape();
  const auto isBroadcastOrEqual = [&](int axis) {
    return operand.axes[axis] == Section::noAxis || shape.count[axis] == lead.count[axis];
  };
  bool isAligned = shape.dimensions == lead.dimensions;
  for (int axis = 0; axis < shape.dimensions; ++axis) isAligned = isAligned && isBroadcastOrEqual(axis);
  if (isAligned) return operand;

  Section aligned{operand.array, operand.box, lead.dimensions};
  for (int axis = 0, next = 0; axis < lead.dimensions; ++axis) {
    aligned.axes[axis] = Section::noAxis;
    if (lead.count[axis] == 1) continue;
    while (next < shape.dimensions && shape.count[next] == 1) ++next;
    if (next == shape.dimensions || shape.count[next] != lead.count[axis]) return std::nullopt;
    aligned.axes[axis] = operand.axes[next++];
  }
  return aligned;
}

bool isWholeSegment(const Section& section, const Section& lead) {
  const Array& array = *section.array;
  return section.box == array.whole() && section.dimensions == array.dimensions() &&
         section.axes == Section::of(*section.array).axes && !array.distribution.hasGhosts() &&
         array.group->rank == lead.array->group->rank && array.distribution.isLike(lead.array->distribution);
}

void visitWholeSegments(std::span<const Section> sections, const Visit& visit) {
  const Array& lead = *sections.front().array;
  if (!lead.segment) return;
  std::vector<Buffer> operands;
  for (const Section& section : sections)
    operands.push_back({section.array->segment->data(), {lead.elementBytes}});
  visit({1, {}, {lead.segment->bytes() / lead.elementBytes}}, operands);
}

// Visits this rank's share of `lead` in parts, each with the same part of every input.
void forEachPart(const Section& lead, std::span<const Section> inputs, const Processor& processor,
                 const Visit& visit) {
  const Box shape = lead.shape();
  forEachOwnPart(lead, [&](const Box& own, const Buffer& memory) {
    const std::function<void(const Box&, std::size_t)> cut = [&](const Box& part, std::size_t next) {
      if (next < inputs.size()) {
        const std::optional<Section> aligned = alignedWith(shape, inputs[next]);
        return aligned ? cutAtBlocks(*aligned, part, [&](const Box& smaller) { cut(smaller, next + 1); })
                       : cut(part, next + 1);
      }
      std::vector<Input> fetched;
      std::vector<Buffer> operands{{memory.data + own.offsetOf(part.first, memory.strides), memory.strides}};
      for (const Section& input : inputs) {
        const std::optional<Section> aligned = alignedWith(shape, input);
        fetched.push_back(aligned ? Input(*aligned, part, processor) : Input(input, shape, part, processor));
        operands.push_back(fetched.back().memory());
      }
      visit(part, operands);
    };
    cut(own, 0);
  });
}

void mapPart(Map map, const Array& array, const Processor& processor, const Box& part,
             std::span<const Buffer> operands, Scalar alpha = {}, Scalar beta = {}) {
  if (array.type == Type::opaque && map == Map::copy) {
    const Shape shape = Shape::of(0, part.dimensions, part.count, operands[0].strides, operands[1].strides,
                                  array.elementBytes);
    return perform({Verb::put}, operands[0].data, shape, {}, operands[1].data, nullptr);
  }
  forEachLoops(array.type, array.elementBytes, part, operands,
               [&](const Loops& loops, long) { processor.map(map, loops, alpha, beta); });
}

// Another rank's elements go straight to their place, and this rank's are copied where they are.
void copyInto(const Buffer& to, const Section& from, const Box& part, const Processor& processor,
              Pending& pending) {
  Array& array = *from.array;
  cutAtBlocks(from, part, [&](const Box& piece) {
    const Box elements = from.inArray(piece), blocks = array.distribution.blocksIn(elements);
    const Buffer target{to.data + part.offsetOf(piece.first, to.strides), to.strides};
    const bool isOwn = blocks.elements() == 1 && array.owns(array.distribution.block(blocks.first));
    if (!isOwn && from.dimensions == array.dimensions() && from.axes == Section::of(array).axes) {
      return startTransfer(array, {Verb::get}, elements, target, pending);
    }
    const Input input(from, piece, processor);
    mapPart(Map::copy, array, processor, piece, std::array{target, input.memory()});
  });
}

// Zeroing a new array writes nothing, so a GPU can still make its own zeros. Programs do it to place the
// pages near their owner, though, so one that has shown no use for GPUs gets those, unless they are very
// many.
bool staysZero(const Segment& segment, Scalar fill) {
  constexpr long mostPlaced = 256 << 20;
  if (!fill.isAllZeroBits() || !segment.isBlank()) return false;
  if (segment.view() != nullptr && segment.bytes() <= mostPlaced && !Segment::anyHasMetADevice())
    os::populate(segment.view(), segment.bytes());
  return true;
}

void requireConforming(const Section& lead, const Section& other) {
  requireSameType(*lead.array, *other.array);
  const bool isBroadcast = other.dimensions > other.box.dimensions;
  if (lead.box.elements() != other.box.elements() && !isBroadcast) {
    fail("%s of \"%s\" has %ld elements, and %s of \"%s\" has %ld", lead.box.text().c_str(),
         lead.array->name.c_str(), lead.box.elements(), other.box.text().c_str(), other.array->name.c_str(),
         other.box.elements());
  }
}

Reduced foldOwnPart(Fold fold, const Section& section, std::span<const Section> others) {
  const Array& array = *section.array;
  std::vector<Section> all{section};
  all.insert(all.end(), others.begin(), others.end());
  const Processor& processor = processorFor(array, all);
  const bool findsPlace = fold >= Fold::largest;
  return withType(array.type, [&]<typename Value>(Value) {
    Folded<Value> result{};
    const Visit visit = [&](const Box& part, std::span<const Buffer> operands) {
      forEachLoops(array.type, array.elementBytes, part, operands, [&](const Loops& loops, long position) {
        auto [value, count] = processor.fold(fold, loops);
        if (findsPlace)
          count =
              section.shape().offsetOf(part.at(position + count - 1), section.shape().denseStrides(1)) + 1;
        result = combine(fold, result, {value.template as<Value>(), count});
      });
    };
    if (!findsPlace &&
        std::ranges::all_of(all, [&](const Section& each) { return isWholeSegment(each, section); })) {
      visitWholeSegments(all, visit);
    } else {
      forEachPart(section, others, processor, visit);
    }
    return Reduced{Scalar::of(result.value), result.count};
  });
}

}  // namespace

void requireSameType(const Array& a, const Array& b) {
  if (a.type != b.type || a.elementBytes != b.elementBytes) {
    fail("the arrays \"%s\" and \"%s\" have different types, %d and %d", a.name.c_str(), b.name.c_str(),
         a.typeCode, b.typeCode);
  }
}

void requireSameGroup(const Array& a, const Array& b) {
  if (a.group->members != b.group->members)
    fail("the arrays \"%s\" and \"%s\" belong to different process groups", a.name.c_str(), b.name.c_str());
}

void requireSameShape(const Array& a, const Array& b) {
  if (a.whole() != b.whole()) {
    fail("the bounds of \"%s\" are %s, and those of \"%s\" are %s", a.name.c_str(), a.whole().text().c_str(),
         b.name.c_str(), b.whole().text().c_str());
  }
}

TemporaryArray setAside(Section& input, const Section& output) {
  if (!input.overlaps(output)) return nullptr;
  TemporaryArray aside = temporaryLike(*input.array);
  mapOwnPart(Map::copy, {aside.get(), input.box}, {{input.array, input.box}});
  aside->group->sync();
  input.array = aside.get();
  return aside;
}

void mapOwnPart(Map map, const Section& output, const std::vector<Section>& inputs, Scalar alpha,
                Scalar beta) {
  Array& array = *output.array;
  if (!array.segment || (map == Map::fill && staysZero(*array.segment, alpha))) return;
  const Processor& processor = processorFor(array, inputs);
  array.segment->expose();
  if (array.type == Type::opaque && map == Map::fill && alpha.isAllZeroBits()) {
    return forEachOwnPart(output, [&](const Box& part, const Buffer& memory) {
      std::vector<std::byte> zero(array.elementBytes);
      mapPart(Map::copy, array, onHost, part, std::array{memory, Buffer{zero.data()}});
    });
  }
  const Visit visit = [&](const Box& part, std::span<const Buffer> operands) {
    mapPart(map, array, processor, part, operands, alpha, beta);
  };
  std::vector<Section> all{output};
  all.insert(all.end(), inputs.begin(), inputs.end());
  if (std::ranges::all_of(all, [&](const Section& each) { return isWholeSegment(each, output); }))
    return visitWholeSegments(all, visit);

  const std::optional<Section> source =
      map == Map::copy ? alignedWith(output.shape(), inputs.front()) : std::nullopt;
  if (!source) return forEachPart(output, inputs, processor, visit);
  Pending pending;
  forEachOwnPart(output, [&](const Box& part, const Buffer& memory) {
    copyInto(memory, *source, part, processor, pending);
  });
  finish(pending);
}

void map(Map map, const Section& output, std::vector<Section> inputs, Scalar alpha, Scalar beta) {
  for (const Section& input : inputs) {
    requireConforming(output, input);
    requireSameGroup(*output.array, *input.array);
  }
  const Collective collective(*output.array->group);
  if (map == Map::divide || map == Map::reciprocal) {
    if (const long zeros = foldOwnPart(Fold::zeros, inputs.back(), {}).count) {
      fail("division by zero: this rank's part of %s of \"%s\" has %ld zeros",
           inputs.back().box.text().c_str(), inputs.back().array->name.c_str(), zeros);
    }
  }
  std::vector<TemporaryArray> asides;
  for (Section& input : inputs) {
    if (input.box != output.box || input.axes != output.axes) asides.push_back(setAside(input, output));
  }
  mapOwnPart(map, output, inputs, alpha, beta);
}

void copy(const Section& to, const Section& from) {
  const Group &source = *from.array->group, &target = *to.array->group;
  if (source.members == target.members) return map(Map::copy, to, {from});
  // The ranks of the smaller group make the call, and all make it for a mirrored array.
  requireConforming(to, from);
  const bool pulls = target.size() < source.size() || from.array->isMirrored();
  const Collective collective(from.array->isMirrored() || (pulls && !to.array->isMirrored()) ? target
                                                                                             : source);
  if (pulls) return mapOwnPart(Map::copy, to, {from});
  const std::optional<Section> aligned = alignedWith(from.shape(), to);
  if (!aligned) fail("a copy to a larger process group cannot change the patch's shape");
  Pending pending;
  forEachOwnPart(from, [&](const Box& part, const Buffer& memory) {
    Buffer buffer{memory.data};
    for (int axis = 0; axis < part.dimensions; ++axis) {
      if (aligned->axes[axis] != Section::noAxis) buffer.strides[aligned->axes[axis]] = memory.strides[axis];
    }
    startTransfer(*to.array, {Verb::put}, aligned->inArray(part), buffer, pending);
  });
  finish(pending);
}

void fillWithGhosts(Array& array, Scalar value) {
  const Collective collective(*array.group);
  if (!array.segment || staysZero(*array.segment, value)) return;
  const Processor& processor = processorFor(array, {});
  array.segment->expose();
  visitWholeSegments(std::array{Section::of(array)}, [&](const Box& part, std::span<const Buffer> operands) {
    mapPart(Map::fill, array, processor, part, operands, value);
  });
}

Reduced fold(Fold fold, const Section& section, const std::optional<Section>& second) {
  const Array& array = *section.array;
  if (second) {
    requireConforming(section, *second);
    requireSameGroup(array, *second->array);
  }
  Collective collective(*array.group);
  collective.skipLastSync();
  const Reduced own =
      foldOwnPart(fold, section, second ? std::span(&*second, 1) : std::span<const Section>());
  // In the order of the ranks, so that each has the same bits.
  return withType(array.type, [&]<typename Value>(Value) {
    Folded<Value> all{};
    for (const auto& next : array.group->gatherFromAll(Folded<Value>{own.value.as<Value>(), own.count}))
      all = combine(fold, all, next);
    const Index place = fold >= Fold::largest ? section.shape().at(all.count - 1) : Index{};
    return Reduced{Scalar::of(all.value), all.count,
                   section.inArray({section.dimensions, place, allOnes}).first};
  });
}

void startGhostUpdate(Array& array, const Index& side, Pending& pending) {
  const Block own = array.ownBlock();
  if (!array.segment) return;
  Box ghosts = own.box;
  for (int axis = 0; axis < ghosts.dimensions; ++axis) {
    const long width = array.distribution.axes[axis].ghosts, extent = own.box.count[axis];
    ghosts.first[axis] += side[axis] == 1 ? extent : side[axis] != 0 ? -width : 0;
    ghosts.count[axis] = side[axis] == wide ? extent + 2 * width : side[axis] != 0 ? width : extent;
  }
  if (ghosts.elements() == 0 || ghosts == own.box) return;
  const Processor& processor = processorFor(array, {});
  array.segment->expose();
  unwrap(array, ghosts, [&](const Box& image, const Box& part) {
    const Section from{&array, image};
    copyInto({array.segment->data() + own.offsetOf(part.first), own.strides}, from, from.shape(), processor,
             pending);
  });
}

void startGhostUpdate(Array& array, Pending& pending) {
  if (!array.distribution.hasGhosts()) return;
  for (int axis = 0; axis < array.dimensions(); ++axis) {
    Index side{};
    std::fill(side.begin() + axis, side.end(), array.updatesCorners ? wide : 0);
    for (const long direction : {-1, 1}) {
      side[axis] = direction;
      startGhostUpdate(array, side, pending);
    }
  }
}

}  // namespace adsm::ga
