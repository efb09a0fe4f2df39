#include "libadsm/analysis/frame.hpp"

#include <algorithm>
#include <array>

namespace adsm::analysis {
namespace {

using ptx::Opcode;
using ptx::Type;
using Kind = ptx::Operand::Kind;

bool isReal(Type type) {
  return type == Type::f32 || type == Type::f64;
}

// Of a type whose values are followed; otherwise 0.
unsigned trackedWidth(Type type) {
  if (type == Type::pred) return 1;
  if ((ptx::isFloat(type) && !isReal(type)) || type == Type::u16x2 || type == Type::s16x2 ||
      type == Type::b128)
    return 0;
  return ptx::sizeOf(type) * 8;
}

struct Comparison {
  std::string_view name;
  bool orders, swapped, negated, alwaysUnsigned;
};
constexpr std::array<Comparison, 10> comparisons{{
    {"eq", false, false, false, false},
    {"ne", false, false, true, false},
    {"lt", true, false, false, false},
    {"gt", true, true, false, false},
    {"ge", true, false, true, false},
    {"le", true, true, true, false},
    {"lo", true, false, false, true},
    {"hi", true, true, false, true},
    {"hs", true, false, true, true},
    {"ls", true, true, true, true},
}};

constexpr std::array<std::pair<std::string_view, Op>, 4> geometryRegisters{{{"%tid.", Op::threadIndex},
                                                                            {"%ctaid.", Op::blockIndex},
                                                                            {"%ntid.", Op::blockSize},
                                                                            {"%nctaid.", Op::gridSize}}};

constexpr std::array<std::pair<Opcode, RealOperation>, 6> realOperations{{{Opcode::add, realAdd},
                                                                          {Opcode::sub, realSubtract},
                                                                          {Opcode::mul, realMultiply},
                                                                          {Opcode::div, realDivide},
                                                                          {Opcode::min, realMinimum},
                                                                          {Opcode::max, realMaximum}}};

constexpr std::array<std::pair<std::string_view, Rounding>, 4> roundings{
    {{"rmi", roundingDown}, {"rpi", roundingUp}, {"rzi", roundingToZero}, {"rni", roundingToNearest}}};

std::span<const ptx::Operand> elementsOf(const ptx::Operand& operand) {
  if (operand.kind == Kind::vector || operand.kind == Kind::pair) return operand.elements;
  return {&operand, 1};
}

}  // namespace

Frame::Frame(Graph& graph, const ptx::Module& module, const ptx::Function& function, const Storage& storage)
    : graph_(graph), module_(module), function_(function), storage_(storage), values_(storage.size(), never) {
  if (function.isKernel) layout_ = ptx::parameterLayout(function);
}

std::optional<NodeId> Frame::readSpecial(std::string_view name) {
  if (name == "%laneid") {  // a warp is 32 threads in a row, with x running fastest
    NodeId rank = graph_.leaf(Op::threadIndex, 32, 2);
    for (const int axis : {1, 0}) {
      const NodeId before = graph_.binary(Op::multiply, rank, graph_.leaf(Op::blockSize, 32, axis));
      rank = graph_.binary(Op::add, before, graph_.leaf(Op::threadIndex, 32, axis));
    }
    return graph_.binary(Op::bitAnd, rank, graph_.constant(32, 31));
  }
  for (const auto& [prefix, op] : geometryRegisters) {
    if (name.size() == prefix.size() + 1 && name.starts_with(prefix) && name.back() >= 'x' &&
        name.back() <= 'z') {
      return graph_.leaf(op, 32, name.back() - 'x');
    }
  }
  return std::nullopt;
}

NodeId Frame::readLocalAddress(const ptx::Operand& operand) {
  for (std::size_t index = 0; index < layout_.slots.size(); ++index) {
    const ptx::Operand& parameter = function_.parameters[index];
    if (parameter.kind == Kind::localVariable && parameter.index == operand.index) {
      return graph_.leaf(Op::argumentAddress, 64,
                         layout_.slots[index].offset + static_cast<std::uint64_t>(operand.value));
    }
  }
  return graph_.fresh(Op::elsewhere, 64);
}

NodeId Frame::read(const ptx::Operand& operand, unsigned width) {
  const auto displaced = [&](NodeId base) {
    return graph_.binary(Op::add, base, graph_.constant(64, operand.value));
  };
  std::optional<NodeId> value;
  switch (operand.kind) {
    case Kind::reg:
      if (operand.name.empty()) value = values_[operand.index];
      break;
    case Kind::integer: return graph_.constant(width, width == 1 ? operand.value != 0 : operand.value);
    case Kind::float32:
    case Kind::float64:
      if (width == (operand.kind == Kind::float32 ? 32 : 64)) value = graph_.constant(width, operand.value);
      break;
    case Kind::special: value = readSpecial(operand.name); break;
    case Kind::localVariable: value = readLocalAddress(operand); break;
    case Kind::moduleVariable:
      value = module_.variables[operand.index].space != ptx::Space::shared
                  ? displaced(graph_.leaf(Op::variable, 64, operand.index))
                  : graph_.fresh(Op::elsewhere, 64);
      break;
    case Kind::address:
      if (operand.elements.size() == 1) value = displaced(read(operand.elements.front(), 64));
      break;
    default: break;
  }
  if (!value || graph_.widthOf(*value) < width || (operand.negated && width != 1))
    return graph_.unknown(width);
  const NodeId sized = graph_.resize(*value, width);
  return operand.negated ? graph_.negate(sized) : sized;
}

NodeId Frame::source(const ptx::Instruction& instruction, std::size_t operand, unsigned width) {
  return operand < instruction.operands.size() ? read(instruction.operands[operand], width)
                                               : graph_.unknown(width);
}

NodeId Frame::guardOf(const ptx::Instruction& instruction) {
  return instruction.guard ? read(*instruction.guard, 1) : always;
}

void Frame::assign(const ptx::Operand& target, NodeId value, bool isSigned) {
  if (target.kind != Kind::reg || !target.name.empty()) return;
  assigned_.emplace_back(target.index, graph_.resize(value, storage_.widthOf(target.index), isSigned));
}

void Frame::execute(const ptx::Instruction& instruction) {
  graph_.budget().spend();
  written_.clear();
  assigned_.clear();
  storage_.addWrites(instruction, written_);
  if (written_.empty()) return;
  const NodeId guard = guardOf(instruction);
  // A whole number stands for another value, and not for bits, where a float is wanted.
  const auto isInteger = [](const ptx::Operand& operand) { return operand.kind == Kind::integer; };
  const bool convertsLiteral = std::ranges::any_of(instruction.types, ptx::isFloat) &&
                               std::ranges::any_of(instruction.operands, isInteger);
  if (instruction.operands.size() >= 2 && trackedWidth(instruction.type()) != 0 && !convertsLiteral)
    interpret(instruction);
  for (Place place : written_) {
    const auto known = std::ranges::find(assigned_, place, &std::pair<Place, NodeId>::first);
    const NodeId value = known != assigned_.end() ? known->second : graph_.unknown(storage_.widthOf(place));
    values_[place] = graph_.select(guard, value, values_[place]);
  }
}

void Frame::interpret(const ptx::Instruction& instruction) {
  const ptx::Operand& target = instruction.operands.front();
  const Type type = instruction.type();
  if (type == Type::pred) {
    if (const auto value = logic(instruction)) assign(target, *value);
    return;
  }
  if (instruction.has("sat") || instruction.has("relu")) return;
  switch (instruction.opcode) {
    case Opcode::ld:
    case Opcode::ldu: return load(instruction);
    case Opcode::st: return store(instruction);
    case Opcode::mov: return move(instruction);
    case Opcode::selp: {
      const unsigned width = trackedWidth(type);
      const NodeId ifTrue = source(instruction, 1, width), ifFalse = source(instruction, 2, width);
      return assign(target, graph_.select(source(instruction, 3, 1), ifTrue, ifFalse));
    }
    default: break;
  }
  if (std::ranges::any_of(instruction.types, ptx::isFloat)) return interpretReal(instruction);
  switch (instruction.opcode) {
    case Opcode::setp: return compare(instruction);
    case Opcode::cvt:
      if (instruction.modifiers.size() == 2 && instruction.types.size() == 2 &&
          trackedWidth(instruction.types[1]) > 1) {
        const NodeId value = source(instruction, 1, trackedWidth(instruction.types[1]));
        assign(target, graph_.resize(value, trackedWidth(type), ptx::isSigned(instruction.types[1])),
               ptx::isSigned(type));
      }
      return;
    case Opcode::cvta:
      // The generic address of a constant is that of its copy in the arena.
      if (instruction.space == ptx::Space::global || instruction.space == ptx::Space::constant)
        return assign(target, source(instruction, 1, trackedWidth(type)));
      return assign(target, graph_.fresh(Op::elsewhere, 64));
    default:
      if (const auto value = arithmetic(instruction)) assign(target, *value, ptx::isSigned(type));
  }
}

NodeId Frame::real(Node node) {
  const auto isUnknown = [&](NodeId id) { return graph_[id].op == Op::unknown; };
  return std::ranges::any_of(node.operands, isUnknown) ? graph_.unknown(node.width) : graph_.make(node);
}

void Frame::interpretReal(const ptx::Instruction& instruction) {
  if (instruction.opcode == Opcode::cvt) return convertReal(instruction);
  // `abs`, or a third source, makes another function of min and max.
  const bool fused = instruction.opcode == Opcode::fma;
  if (instruction.types.size() != 1 || instruction.has("abs") ||
      instruction.operands.size() != (fused ? 4 : 3))
    return;
  const auto width = static_cast<std::uint8_t>(trackedWidth(instruction.type()));
  const auto operand = [&](std::size_t index) { return source(instruction, index, width); };
  const auto apply = [&](RealOperation operation, NodeId left, std::size_t right) {
    return real({Op::realArithmetic, width, false, {left, operand(right)}, operation});
  };
  const ptx::Operand& target = instruction.operands.front();
  if (fused) assign(target, apply(realAdd, apply(realMultiply, operand(1), 2), 3));
  for (const auto& [opcode, operation] : realOperations) {
    if (opcode == instruction.opcode) assign(target, apply(operation, operand(1), 2));
  }
}

void Frame::convertReal(const ptx::Instruction& instruction) {
  if (instruction.types.size() != 2 || trackedWidth(instruction.types[1]) <= 1) return;
  const Type to = instruction.types[0], from = instruction.types[1];
  Node node{Op::realConvert,
            static_cast<std::uint8_t>(trackedWidth(to)),
            ptx::isSigned(to) || ptx::isSigned(from),
            {source(instruction, 1, trackedWidth(from))}};
  if (!isReal(from)) node.op = Op::realFromInteger;
  if (!isReal(to)) node.op = Op::realToInteger;
  for (const auto& [name, rounding] : roundings) {
    if (instruction.has(name)) node.value = rounding;
  }
  assign(instruction.operands.front(), real(node), ptx::isSigned(to));
}

void Frame::load(const ptx::Instruction& instruction) {
  const unsigned width = trackedWidth(instruction.type());
  const Node address = instruction.space == ptx::Space::param ? graph_[source(instruction, 1, 64)] : Node{};
  unsigned element = 0;
  for (const ptx::Operand& target : elementsOf(instruction.operands.front())) {
    NodeId value = never;
    if (const auto place = storage_.placeOf(instruction, element)) {
      value = values_[*place];
    } else if (address.op == Op::argumentAddress && address.value < layout_.size) {
      value = graph_.leaf(Op::argument, width, address.value + element * width / 8);
    } else {
      value = graph_.unknown(width);
    }
    assign(target, value, ptx::isSigned(instruction.type()));
    ++element;
  }
}

void Frame::store(const ptx::Instruction& instruction) {
  unsigned element = 0;
  for (const ptx::Operand& value : elementsOf(instruction.operands[1])) {
    if (const auto place = storage_.placeOf(instruction, element++)) {
      assigned_.emplace_back(*place, read(value, storage_.widthOf(*place)));
    }
  }
}

// Also packs and unpacks.
void Frame::move(const ptx::Instruction& instruction) {
  const unsigned width = trackedWidth(instruction.type());
  const auto targets = elementsOf(instruction.operands[0]), parts = elementsOf(instruction.operands[1]);
  if (instruction.vectorWidth != 1 || targets.empty() || parts.empty()) return;
  const unsigned partWidth = width / parts.size(), targetWidth = width / targets.size();
  if (partWidth < 8 || targetWidth < 8) return;

  NodeId whole = graph_.constant(width, 0);
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const NodeId part = graph_.resize(read(parts[index], partWidth), width);
    whole = graph_.binary(Op::add, whole,
                          graph_.binary(Op::shiftLeft, part, graph_.constant(32, index * partWidth)));
  }
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const NodeId shifted =
        index == 0 ? whole : graph_.binary(Op::shiftRight, whole, graph_.constant(32, index * targetWidth));
    assign(targets[index], graph_.resize(shifted, targetWidth));
  }
}

void Frame::compare(const ptx::Instruction& instruction) {
  const auto* comparison =
      std::ranges::find_if(comparisons, [&](const auto& entry) { return instruction.has(entry.name); });
  if (comparison == comparisons.end()) return;
  const unsigned width = trackedWidth(instruction.type());
  NodeId left = source(instruction, 1, width), right = source(instruction, 2, width);
  if (comparison->swapped) std::swap(left, right);
  const bool isSigned = ptx::isSigned(instruction.type()) && !comparison->alwaysUnsigned;
  NodeId outcome = comparison->orders ? graph_.less(left, right, isSigned) : graph_.equal(left, right);
  if (comparison->negated) outcome = graph_.negate(outcome);

  const NodeId other = instruction.operands.size() > 3 ? source(instruction, 3, 1) : always;
  for (const ptx::Operand& target : elementsOf(instruction.operands.front())) {
    const NodeId opposite = graph_.negate(outcome);
    if (instruction.has("or")) {
      assign(target, graph_.either(outcome, other));
    } else {
      assign(target,
             instruction.has("xor") ? graph_.select(other, opposite, outcome) : graph_.both(outcome, other));
    }
    outcome = opposite;
  }
}

std::optional<NodeId> Frame::logic(const ptx::Instruction& instruction) {
  const auto operand = [&](std::size_t index) { return source(instruction, index, 1); };
  switch (instruction.opcode) {
    case Opcode::mov: return operand(1);
    case Opcode::not_: return graph_.negate(operand(1));
    case Opcode::and_: return graph_.both(operand(1), operand(2));
    case Opcode::or_: return graph_.either(operand(1), operand(2));
    case Opcode::xor_: {
      const NodeId right = operand(2);
      return graph_.select(operand(1), graph_.negate(right), right);
    }
    default: return std::nullopt;
  }
}

std::optional<NodeId> Frame::arithmetic(const ptx::Instruction& instruction) {
  const unsigned width = trackedWidth(instruction.type());
  const bool isSigned = ptx::isSigned(instruction.type());
  const auto operand = [&](std::size_t index) { return source(instruction, index, width); };
  const auto number = [&](std::int64_t value) { return graph_.constant(width, value); };
  const auto apply = [&](Op op, unsigned rightWidth) {
    const NodeId left = operand(1);
    return graph_.binary(op, left, source(instruction, 2, rightWidth), isSigned);
  };
  switch (instruction.opcode) {
    case Opcode::add: return apply(Op::add, width);
    case Opcode::sub: return apply(Op::subtract, width);
    case Opcode::div: return apply(Op::divide, width);
    case Opcode::rem: return apply(Op::remainder, width);
    case Opcode::and_: return apply(Op::bitAnd, width);
    case Opcode::or_: return apply(Op::bitOr, width);
    case Opcode::xor_: return apply(Op::bitXor, width);
    case Opcode::shl: return apply(Op::shiftLeft, 32);
    case Opcode::shr: return apply(Op::shiftRight, 32);
    case Opcode::neg: return graph_.binary(Op::subtract, number(0), operand(1));
    case Opcode::not_: return graph_.binary(Op::subtract, number(-1), operand(1));
    case Opcode::cnot: return graph_.select(graph_.equal(operand(1), number(0)), number(1), number(0));

    case Opcode::min:
    case Opcode::max: {
      const NodeId left = operand(1), right = operand(2);
      if (instruction.opcode == Opcode::min) return graph_.minimum(left, right, isSigned);
      return graph_.select(graph_.less(left, right, isSigned), right, left);
    }
    case Opcode::abs: {
      const NodeId value = operand(1);
      return graph_.select(graph_.less(value, number(0), true), graph_.binary(Op::subtract, number(0), value),
                           value);
    }
    case Opcode::mul:
    case Opcode::mul24: return product(instruction);
    case Opcode::mad:
    case Opcode::mad24: {
      const auto value = product(instruction);
      if (!value) return std::nullopt;
      return graph_.binary(Op::add, *value, source(instruction, 3, graph_.widthOf(*value)));
    }
    case Opcode::bfe:
    case Opcode::bfi: return bitField(instruction);
    default: return std::nullopt;
  }
}

std::optional<NodeId> Frame::product(const ptx::Instruction& instruction) {
  const unsigned width = trackedWidth(instruction.type());
  const bool isSigned = ptx::isSigned(instruction.type());
  const NodeId left = source(instruction, 1, width), right = source(instruction, 2, width);
  const auto widened = [&](unsigned from, unsigned to) {
    const NodeId first = graph_.resize(graph_.resize(left, from), to, isSigned);
    return graph_.binary(Op::multiply, first, graph_.resize(graph_.resize(right, from), to, isSigned));
  };
  const bool narrow = instruction.opcode == Opcode::mul24 || instruction.opcode == Opcode::mad24;
  if (instruction.has("lo")) return widened(narrow ? 24 : width, width);
  if (instruction.has("hi") && !narrow) return graph_.binary(Op::multiplyHigh, left, right, isSigned);
  if (instruction.has("wide") && width <= 32) return widened(width, 2 * width);
  return std::nullopt;
}

// Only fields that are given by literals and lie inside the word.
std::optional<NodeId> Frame::bitField(const ptx::Instruction& instruction) {
  const unsigned width = trackedWidth(instruction.type());
  const bool inserts = instruction.opcode == Opcode::bfi;
  const auto position = graph_.constantOf(source(instruction, inserts ? 3 : 2, 32));
  const auto length = graph_.constantOf(source(instruction, inserts ? 4 : 3, 32));
  if (!position || !length || *length == 0 || *position + *length > width) return std::nullopt;

  const NodeId value = source(instruction, 1, width);
  const auto shifted = [&](Op op, NodeId id, std::uint64_t bits) {
    return graph_.binary(op, id, graph_.constant(32, bits), ptx::isSigned(instruction.type()));
  };
  const auto masked = [&](NodeId id, std::uint64_t mask) {
    return graph_.binary(Op::bitAnd, id, graph_.constant(width, mask));
  };
  if (inserts) {
    const NodeId rest = masked(source(instruction, 2, width), ~(lowBits(*length) << *position));
    return graph_.binary(Op::add, shifted(Op::shiftLeft, masked(value, lowBits(*length)), *position), rest);
  }
  if (!ptx::isSigned(instruction.type()))
    return masked(shifted(Op::shiftRight, value, *position), lowBits(*length));
  return shifted(Op::shiftRight, shifted(Op::shiftLeft, value, width - *position - *length), width - *length);
}

}  // namespace adsm::analysis
