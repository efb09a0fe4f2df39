#include "libadsm/analysis/graph.hpp"

#include <algorithm>
#include <bit>

namespace adsm::analysis {
namespace {

constexpr std::int64_t graphSteps = 1'000'000;
// Every walk over the graph is recursive, so these bound the stack.
constexpr unsigned deepestValue = 400, deepestCondition = 800;

std::uint64_t extend(std::uint64_t value, unsigned width, bool isSigned) {
  return isSigned && (value >> (width - 1)) != 0 ? value | ~lowBits(width) : value;
}

Node nodeOf(Op op, unsigned width, bool isSigned, std::array<NodeId, 3> operands, std::uint64_t value = 0) {
  return {op, static_cast<std::uint8_t>(width), isSigned, operands, value};
}

}  // namespace

std::size_t Graph::Hash::operator()(const Node& node) const {
  constexpr std::uint64_t multiplier = 0x9e3779b97f4a7c15;
  std::uint64_t hash = node.value * multiplier + static_cast<unsigned>(node.op) * 128 + node.width;
  for (NodeId operand : node.operands) hash = std::rotl(hash, 23) * multiplier + operand;
  return hash;
}

Graph::Graph()
    : nodes_{nodeOf(Op::constant, 1, false, {}, 0), nodeOf(Op::constant, 1, false, {}, 1)},
      depths_{0, 0},
      ids_{{nodes_[never], never}, {nodes_[always], always}},
      budget_(graphSteps) {}

std::optional<std::uint64_t> Graph::constantOf(NodeId id) const {
  if (nodes_[id].op != Op::constant) return std::nullopt;
  return nodes_[id].value;
}

NodeId Graph::make(Node node) {
  budget_.spend();
  unsigned depth = 0;
  for (NodeId operand : node.operands) depth = std::max(depth, depths_[operand] + 1U);
  if (node.width > 1 && depth > deepestValue) return unknown(node.width);
  if (depth > deepestCondition) throw TooHard("conditions are nested too deeply");
  const auto [entry, isNew] = ids_.try_emplace(node, size());
  if (isNew) {
    nodes_.push_back(node);
    depths_.push_back(depth);
  }
  return entry->second;
}

NodeId Graph::leaf(Op op, unsigned width, std::uint64_t value) {
  return make(nodeOf(op, width, false, {}, value));
}

NodeId Graph::fresh(Op op, unsigned width, NodeId operand) {
  return make(nodeOf(op, width, false, {operand}, size()));
}

NodeId Graph::unknown(unsigned width) {
  const NodeId id = fresh(Op::unknown, width);
  return width == 1 ? holds(id) : id;
}

std::optional<NodeId> Graph::simplifyWithConstant(Op op, NodeId left, std::uint64_t right, bool isSigned) {
  const Node node = nodes_[left];
  const unsigned width = node.width;
  const auto inner = constantOf(node.operands[1]);
  switch (op) {
    case Op::add:
      if (right == 0) return left;
      if (node.op == Op::constant) return constant(width, node.value + right);
      if (node.op == Op::argumentAddress) return leaf(node.op, width, (node.value + right) & lowBits(width));
      if (node.op == Op::add && inner) return binary(op, node.operands[0], constant(width, *inner + right));
      break;
    case Op::subtract: return binary(Op::add, left, constant(width, -right));
    case Op::multiply:
      if (right == 1) return left;
      if (right == 0 || node.op == Op::constant) return constant(width, node.value * right);
      break;
    case Op::shiftLeft:
      return binary(Op::multiply, left, constant(width, right < width ? std::uint64_t{1} << right : 0));
    // The next two are how nvcc spells the extension of a 64-bit register's lower half.
    case Op::shiftRight:
      if (width == 64 && right == 32 && node.op == Op::multiply && inner == std::uint64_t{1} << 32) {
        return resize(resize(node.operands[0], 32), 64, isSigned);
      }
      break;
    case Op::bitAnd:
      if (width == 64 && right == lowBits(32)) return resize(resize(left, 32), 64);
      break;
    default: break;
  }
  return std::nullopt;
}

NodeId Graph::binary(Op op, NodeId left, NodeId right, bool isSigned) {
  const bool commutes =
      op == Op::add || op == Op::multiply || op == Op::bitAnd || op == Op::bitOr || op == Op::bitXor;
  if (commutes && constantOf(left)) std::swap(left, right);
  if (const auto value = constantOf(right)) {
    if (const auto simpler = simplifyWithConstant(op, left, *value, isSigned)) return *simpler;
  }
  return make(nodeOf(op, widthOf(left), isSigned && !commutes && op != Op::subtract, {left, right}));
}

NodeId Graph::resize(NodeId operand, unsigned width, bool isSigned) {
  const Node node = nodes_[operand];
  if (node.width == width) return operand;
  if (node.width == 1 || width == 1)
    return unknown(width);  // only ill-typed PTX mixes numbers and predicates
  if (node.op == Op::constant) return constant(width, extend(node.value, node.width, isSigned));
  if (node.op == Op::resize && width < node.width) return resize(node.operands[0], width, node.isSigned);
  return make(nodeOf(Op::resize, width, isSigned && width > node.width, {operand}));
}

NodeId Graph::select(NodeId condition, NodeId ifTrue, NodeId ifFalse) {
  if (condition == always || ifTrue == ifFalse) return ifTrue;
  if (condition == never) return ifFalse;
  if (widthOf(ifTrue) == 1) return choose(condition, ifTrue, ifFalse);
  return make(nodeOf(Op::select, widthOf(ifTrue), false, {condition, ifTrue, ifFalse}));
}

NodeId Graph::minimum(NodeId left, NodeId right, bool isSigned) {
  return select(less(right, left, isSigned), right, left);
}

NodeId Graph::less(NodeId left, NodeId right, bool isSigned) {
  const unsigned width = widthOf(left);
  const std::uint64_t signBit = isSigned ? std::uint64_t{1} << (width - 1) : 0;
  const auto low = constantOf(left), high = constantOf(right);
  if (low && high) return (*low ^ signBit) < (*high ^ signBit) ? always : never;
  if (left == right || (low && (*low ^ signBit) == lowBits(width))) return never;
  if (low) return negate(less(right, constant(width, *low + 1), isSigned));

  // nvcc fuses two guards into one by testing the high bits of an `or`.
  const Node node = nodes_[left];
  if (node.op == Op::bitOr && high && (isSigned ? *high == 0 : std::has_single_bit(*high))) {
    budget_.spend();
    const NodeId first = less(node.operands[0], right, isSigned),
                 second = less(node.operands[1], right, isSigned);
    return isSigned ? either(first, second) : both(first, second);
  }
  return holds(make(nodeOf(Op::less, 1, isSigned, {left, right})));
}

NodeId Graph::equal(NodeId left, NodeId right) {
  if (left == right) return always;
  if (constantOf(left) && constantOf(right)) return never;
  if (constantOf(left)) std::swap(left, right);
  const Node node = nodes_[left];
  if (node.op == Op::bitOr && constantOf(right) == 0) {
    budget_.spend();
    return both(equal(node.operands[0], right), equal(node.operands[1], right));
  }
  return holds(make(nodeOf(Op::equal, 1, false, {left, right})));
}

NodeId Graph::decide(NodeId test, NodeId ifTrue, NodeId ifFalse) {
  return ifTrue == ifFalse ? ifTrue : make(nodeOf(Op::decide, 1, false, {test, ifTrue, ifFalse}));
}

NodeId Graph::branch(NodeId condition, NodeId test, bool outcome) const {
  return firstTest(condition) == test ? nodes_[condition].operands[outcome ? 1 : 2] : condition;
}

NodeId Graph::choose(NodeId condition, NodeId ifTrue, NodeId ifFalse) {
  if (condition == always || ifTrue == ifFalse) return ifTrue;
  if (condition == never) return ifFalse;
  if (ifTrue == always && ifFalse == never) return condition;
  const Node key = nodeOf(Op::select, 1, false, {condition, ifTrue, ifFalse});
  if (const auto known = choices_.find(key); known != choices_.end()) return known->second;

  budget_.spend();
  const NodeId test = std::max({firstTest(condition), firstTest(ifTrue), firstTest(ifFalse)});
  const auto after = [&](bool outcome) {
    return choose(branch(condition, test, outcome), branch(ifTrue, test, outcome),
                  branch(ifFalse, test, outcome));
  };
  const NodeId whenTrue = after(true);
  const NodeId result = decide(test, whenTrue, after(false));
  choices_.emplace(key, result);
  return result;
}

// The "restrict" operator of Coudert and Madre.
NodeId Graph::given(NodeId condition, NodeId known) {
  if (condition <= always || known <= always) return condition;
  if (condition == known) return always;
  const std::pair key(condition, known);
  if (const auto found = simplified_.find(key); found != simplified_.end()) return found->second;

  budget_.spend();
  const NodeId test = std::max(firstTest(condition), firstTest(known));
  const NodeId knownIfTrue = branch(known, test, true), knownIfFalse = branch(known, test, false);
  const auto after = [&](bool outcome) {
    return given(branch(condition, test, outcome), branch(known, test, outcome));
  };
  NodeId result = never;
  if (knownIfTrue == never || knownIfFalse == never) {
    result = after(knownIfFalse == never);
  } else if (firstTest(condition) != test) {
    result = given(condition, either(knownIfTrue, knownIfFalse));
  } else {
    const NodeId whenTrue = after(true);
    result = decide(test, whenTrue, after(false));
  }
  simplified_.emplace(key, result);
  return result;
}

NodeId Graph::rebuild(const Node& node) {
  const auto [first, second, third] = node.operands;
  switch (node.op) {
    case Op::resize: return resize(first, node.width, node.isSigned);
    case Op::select: return select(first, second, third);
    case Op::less: return less(first, second, node.isSigned);
    case Op::equal: return equal(first, second);
    case Op::decide: {
      // A test that was rebuilt has become a condition.
      const bool isCondition = first <= always || nodes_[first].op == Op::decide;
      return choose(isCondition ? first : holds(first), second, third);
    }
    case Op::iteration:
    case Op::shrinking:
    case Op::doubling:
    case Op::realFromInteger:
    case Op::realToInteger:
    case Op::realConvert:
    case Op::realArithmetic:
    case Op::stepsToPass:
    case Op::stepsToZero: return make(node);
    default: return binary(node.op, first, second, node.isSigned);
  }
}

NodeId Graph::substitute(NodeId id, NodeId oldest, Replacements& replacements) {
  if (id < oldest) return id;
  if (const auto found = replacements.find(id); found != replacements.end()) return found->second;
  budget_.spend();
  Node node = nodes_[id];
  for (NodeId& operand : node.operands) operand = substitute(operand, oldest, replacements);
  const NodeId result = node == nodes_[id] ? id : rebuild(node);
  replacements.emplace(id, result);
  return result;
}

std::array<NodeId, 2> Graph::sourcesOf(NodeId carried) const {
  const auto found = sources_.find(carried);
  return found == sources_.end() ? std::array{never, never} : found->second;
}

}  // namespace adsm::analysis
