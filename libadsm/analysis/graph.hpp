// A thread's integer values as expressions in its ids, the kernel's arguments and its loop counters.
//
// Equal expressions are one node, and a node is younger than its operands. Arithmetic is modulo 2^width. A
// condition is an ordered binary decision diagram, so the branches of an `if` join to the very condition that
// held before it.
#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <vector>

#include "libadsm/analysis/budget.hpp"

namespace adsm::analysis {

using NodeId = std::uint32_t;
inline constexpr NodeId never = 0, always = 1;  // the two constant conditions

enum class Op : std::uint8_t {
  constant,
  argument,         // the bytes at offset `value` of the packed arguments
  argumentAddress,  // their address in param space
  threadIndex,      // on axis `value`, like the next three
  blockIndex,
  blockSize,
  gridSize,
  variable,   // the address of Module::variables[value]
  elsewhere,  // some address outside global memory
  unknown,    // any value
  carried,    // any value: what a register holds at the top of a loop; see Graph::sourcesOf
  iteration,  // (last): a loop's counter, from 0 to at most `last`
  shrinking,  // (start): what some right shifts have made of start
  doubling,   // (start, bound): what some doublings have made of start, if each result was at most bound
  add,
  subtract,
  multiply,
  multiplyHigh,
  divide,
  remainder,
  shiftLeft,
  shiftRight,
  bitAnd,
  bitOr,
  bitXor,
  resize,       // (operand): cut or extended
  select,       // (condition, ifTrue, ifFalse)
  stepsToPass,  // (start, step, bound): the first k for which start + k * step has passed bound; `value` is a
                // Passing
  stepsToZero,  // (start, step): the first k for which start + k * step is zero
  // A float is followed, as its bits, only while nothing unknown has gone into it.
  realFromInteger,  // (operand)
  realToInteger,    // (operand); `value` is a Rounding, as for the next
  realConvert,      // (operand)
  realArithmetic,   // (left, right); `value` is a RealOperation
  less,  // this and the next, and an unknown or carried of width 1, are the tests that `decide` makes
  equal,
  decide,  // (test, ifTrue, ifFalse): the only condition beside `never` and `always`; younger tests come
           // first
};

enum Passing : std::uint8_t {
  passingDown = 1,       // the loop goes on while the counter is above the bound, and not below it
  passingInclusive = 2,  // or equal to it
  passingSigned = 4,     // a counter that is narrower than the bound is sign-extended
};

// To a whole number.
enum Rounding : std::uint8_t { roundingNone, roundingDown, roundingUp, roundingToZero, roundingToNearest };

enum RealOperation : std::uint8_t {
  realAdd,
  realSubtract,
  realMultiply,
  realDivide,
  realMinimum,
  realMaximum
};

struct Node {
  Op op = Op::constant;
  std::uint8_t width = 0;  // in bits
  bool isSigned = false;
  std::array<NodeId, 3> operands{};  // `never` where there is none
  std::uint64_t value = 0;
  bool operator==(const Node&) const = default;
};

constexpr std::uint64_t lowBits(unsigned count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

class Graph {
 public:
  using Replacements = boost::unordered_flat_map<NodeId, NodeId>;

  Graph();

  Node operator[](NodeId id) const { return nodes_[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  unsigned widthOf(NodeId id) const { return nodes_[id].width; }
  std::optional<std::uint64_t> constantOf(NodeId id) const;
  Budget& budget() { return budget_; }

  NodeId make(Node node);
  NodeId leaf(Op op, unsigned width, std::uint64_t value);
  NodeId constant(unsigned width, std::uint64_t value) {
    return leaf(Op::constant, width, value & lowBits(width));
  }
  NodeId fresh(Op op, unsigned width, NodeId operand = never);  // equal to no other node
  NodeId unknown(unsigned width);                               // a condition if `width` is 1
  NodeId binary(Op op, NodeId left, NodeId right, bool isSigned = false);
  NodeId resize(NodeId operand, unsigned width, bool isSigned = false);
  NodeId select(NodeId condition, NodeId ifTrue, NodeId ifFalse);
  NodeId minimum(NodeId left, NodeId right, bool isSigned);

  NodeId less(NodeId left, NodeId right, bool isSigned);
  NodeId equal(NodeId left, NodeId right);
  NodeId both(NodeId left, NodeId right) { return choose(left, right, never); }
  NodeId either(NodeId left, NodeId right) { return choose(left, always, right); }
  NodeId negate(NodeId condition) { return choose(condition, never, always); }
  NodeId holds(NodeId test) { return decide(test, always, never); }
  // A condition, usually simpler, that agrees with `condition` wherever `known` holds.
  NodeId given(NodeId condition, NodeId known);

  // `id` with some nodes, none older than `oldest`, replaced. `replacements` grows into a cache.
  NodeId substitute(NodeId id, NodeId oldest, Replacements& replacements);

  // What a carried node holds on entering its loop, and what on going round. The second is younger than it.
  std::array<NodeId, 2> sourcesOf(NodeId carried) const;
  void setSources(NodeId carried, NodeId first, NodeId next) { sources_[carried] = {first, next}; }

  // Makes a test unknown wherever it is used. No node may be made afterwards.
  void forget(NodeId test) { nodes_[test] = {Op::unknown, 1}; }

 private:
  struct Hash {
    std::size_t operator()(const Node& node) const;
  };

  std::optional<NodeId> simplifyWithConstant(Op op, NodeId left, std::uint64_t right, bool isSigned);
  NodeId decide(NodeId test, NodeId ifTrue, NodeId ifFalse);
  NodeId choose(NodeId condition, NodeId ifTrue, NodeId ifFalse);
  NodeId firstTest(NodeId condition) const { return nodes_[condition].operands[0]; }
  NodeId branch(NodeId condition, NodeId test, bool outcome) const;
  NodeId rebuild(const Node& node);

  std::vector<Node> nodes_;
  std::vector<std::uint16_t> depths_;
  boost::unordered_flat_map<Node, NodeId, Hash> ids_, choices_;
  boost::unordered_flat_map<std::pair<NodeId, NodeId>, NodeId> simplified_;
  boost::unordered_flat_map<NodeId, std::array<NodeId, 2>> sources_;
  Budget budget_;
};

}  // namespace adsm::analysis
