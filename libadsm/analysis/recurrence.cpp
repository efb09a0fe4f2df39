#include "libadsm/analysis/recurrence.hpp"

#include <algorithm>

namespace adsm::analysis {
namespace {

bool isArbitrary(Op op) {
  return op == Op::unknown || op == Op::carried || op == Op::elsewhere || op == Op::iteration ||
         op == Op::shrinking || op == Op::doubling;
}

NodeId outcomeOf(Graph& graph, NodeId test, bool outcome) {
  return outcome ? graph.holds(test) : graph.negate(graph.holds(test));
}

std::vector<NodeId> testsOf(Graph& graph, NodeId condition) {
  std::vector<NodeId> tests, pending{condition};
  boost::unordered_flat_map<NodeId, bool> seen;
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (id <= always || !seen.emplace(id, true).second) continue;
    graph.budget().spend();
    const auto [test, ifTrue, ifFalse] = graph[id].operands;
    if (seen.emplace(test, true).second) tests.push_back(test);
    pending.insert(pending.end(), {ifTrue, ifFalse});
  }
  return tests;
}

}  // namespace

Recurrences::Recurrences(Graph& graph, NodeId oldest, const std::vector<NodeId>& carried, NodeId repeats)
    : graph_(graph), oldest_(oldest) {
  for (NodeId id : carried) findProgression(id);
  for (const auto& [id, progression] : progressions_) follows_[id] = true;
  for (NodeId id : carried) {
    if (followsProgressions(id)) continue;
    if (followsProgressions(graph_.sourcesOf(id)[1])) {
      followers_.push_back(id);
    } else if (const auto estimate = estimateOf(id, repeats)) {
      estimates_[id] = *estimate;
    }
  }
  countIterations(repeats);
  during_ = valuesAt(iteration_);
  atExit_ = valuesAt(last_);
}

bool Recurrences::varies(NodeId id) {
  if (id < oldest_) return false;
  if (const auto found = varies_.find(id); found != varies_.end()) return found->second;
  graph_.budget().spend();
  const Node node = graph_[id];
  const bool result = isArbitrary(node.op) ||
                      std::ranges::any_of(node.operands, [&](NodeId operand) { return varies(operand); });
  return varies_[id] = result;
}

bool Recurrences::followsProgressions(NodeId id) {
  if (!varies(id)) return true;
  if (const auto found = follows_.find(id); found != follows_.end()) return found->second;
  const Node node = graph_[id];
  const bool result = !isArbitrary(node.op) && std::ranges::all_of(node.operands, [&](NodeId operand) {
    return followsProgressions(operand);
  });
  return follows_[id] = result;
}

// `id` minus `carried`, in their low `width` bits, if `id` is made by adding to `carried`.
std::optional<NodeId> Recurrences::increment(NodeId id, NodeId carried, unsigned width) {
  if (id == carried) return graph_.constant(width, 0);
  const Node node = graph_[id];
  if (id < carried || node.width < width) return std::nullopt;
  if (const auto found = increments_.find(id); found != increments_.end()) return found->second;
  graph_.budget().spend();

  const auto of = [&](int operand) { return increment(node.operands[operand], carried, width); };
  std::optional<NodeId> result;
  if (node.op == Op::resize) {
    result = of(0);
  } else if (node.op == Op::add || node.op == Op::subtract) {
    if (const auto left = of(0)) {
      result = graph_.binary(node.op, *left, graph_.resize(node.operands[1], width));
    } else if (const auto right = node.op == Op::add ? of(1) : std::nullopt) {
      result = graph_.binary(Op::add, *right, graph_.resize(node.operands[0], width));
    }
  } else if (node.op == Op::select) {
    const auto ifTrue = of(1), ifFalse = of(2);
    if (ifTrue && ifFalse) result = graph_.select(node.operands[0], *ifTrue, *ifFalse);
  }
  return increments_[id] = result;
}

void Recurrences::findProgression(NodeId carried) {
  const auto [first, next] = graph_.sourcesOf(carried);
  unsigned width = graph_.widthOf(carried);
  // A 32-bit counter may be kept extended in a 64-bit register.
  if (graph_[next].op == Op::resize) width = std::min(width, graph_.widthOf(graph_[next].operands[0]));
  increments_.clear();
  const auto step = increment(next, carried, width);
  if (step && !varies(*step)) return progressions_.push_back({carried, {graph_.resize(first, width), *step}});

  // Where a 64-bit step is added to a 32-bit counter, only the register's lower half is a progression.
  constexpr unsigned half = 32;
  if (step || width <= half) return;
  increments_.clear();
  const auto lowStep = increment(next, carried, half);
  if (lowStep && !varies(*lowStep))
    progressions_.push_back({graph_.resize(carried, half), {graph_.resize(first, half), *lowStep}});
}

// A value, not known exactly, for a register that is swapped with another, halved or doubled each time round.
std::optional<NodeId> Recurrences::estimateOf(NodeId carried, NodeId repeats) {
  const auto [first, next] = graph_.sourcesOf(carried);
  const Node node = graph_[next];
  if (node.op == Op::carried && graph_.sourcesOf(next)[1] == carried && !varies(graph_.sourcesOf(next)[0])) {
    return graph_.select(graph_.unknown(1), first, graph_.sourcesOf(next)[0]);
  }
  if (node.operands[0] != carried) return std::nullopt;
  if (node.op == Op::shiftRight)
    return graph_.make({Op::shrinking, node.width, node.isSigned, {first}, graph_.size()});
  if (node.op != Op::multiply || graph_.constantOf(node.operands[1]) != 2) return std::nullopt;
  for (NodeId id : testsOf(graph_, repeats)) {
    const Node test = graph_[id];
    const bool nextIsLeft = test.operands[0] == next;
    const NodeId bound = test.operands[nextIsLeft ? 1 : 0];
    if (test.op != Op::less || test.operands[nextIsLeft ? 0 : 1] != next || varies(bound)) continue;
    if (graph_.both(repeats, outcomeOf(graph_, id, nextIsLeft)) == repeats) {
      return graph_.make({Op::doubling, node.width, test.isSigned, {first, bound}, graph_.size()});
    }
  }
  return std::nullopt;
}

// Of the low `width` bits of `id`.
std::optional<Recurrences::Progression> Recurrences::progressionOf(NodeId id, unsigned width) {
  const Node node = graph_[id];
  if (node.width < width) return std::nullopt;
  if (!varies(id)) return Progression{graph_.resize(id, width), graph_.constant(width, 0)};
  graph_.budget().spend();
  for (const auto& [carried, progression] : progressions_) {
    if (carried != id || graph_.widthOf(progression.step) < width) continue;
    return Progression{graph_.resize(progression.start, width), graph_.resize(progression.step, width)};
  }
  if (node.op == Op::resize) return progressionOf(node.operands[0], width);
  if (node.op != Op::add && node.op != Op::subtract && node.op != Op::multiply) return std::nullopt;

  const auto left = progressionOf(node.operands[0], width), right = progressionOf(node.operands[1], width);
  if (!left || !right) return std::nullopt;
  const NodeId start = graph_.binary(node.op, left->start, right->start);
  if (node.op != Op::multiply) return Progression{start, graph_.binary(node.op, left->step, right->step)};
  if (!varies(node.operands[0])) return Progression{start, graph_.binary(node.op, left->start, right->step)};
  if (!varies(node.operands[1])) return Progression{start, graph_.binary(node.op, left->step, right->start)};
  return std::nullopt;
}

// The first iteration in which `test` does not have this outcome.
std::optional<NodeId> Recurrences::firstFailure(NodeId test, bool outcome) {
  const Node node = graph_[test];
  const NodeId left = node.operands[0], right = node.operands[1];
  if (node.op == Op::equal && !outcome) {
    const auto gap = progressionOf(graph_.binary(Op::subtract, left, right), graph_.widthOf(left));
    if (!gap) return std::nullopt;
    return graph_.make({Op::stepsToZero, 64, false, {gap->start, gap->step}});
  }
  if (node.op != Op::less || varies(left) == varies(right)) return std::nullopt;

  const bool counterIsLeft = varies(left);
  NodeId counter = counterIsLeft ? left : right;
  unsigned passing = (counterIsLeft == outcome ? 0 : passingDown) | (outcome ? 0 : passingInclusive);
  const Node outer = graph_[counter];
  if (outer.op == Op::resize && graph_.widthOf(outer.operands[0]) < outer.width) {
    counter = outer.operands[0];
    if (outer.isSigned) passing |= passingSigned;
  } else if (node.isSigned) {
    passing |= passingSigned;
  }
  const auto progression = progressionOf(counter, graph_.widthOf(counter));
  if (!progression) return std::nullopt;
  const NodeId bound = counterIsLeft ? right : left;
  return graph_.make(
      {Op::stepsToPass, 64, node.isSigned, {progression->start, progression->step, bound}, passing});
}

void Recurrences::countIterations(NodeId repeats) {
  std::vector<NodeId> limits;
  for (NodeId test : testsOf(graph_, repeats)) {
    for (bool outcome : {true, false}) {
      const NodeId needed = outcomeOf(graph_, test, outcome);
      if (graph_.both(repeats, needed) != repeats) continue;
      if (const auto limit = firstFailure(test, outcome)) {
        limits.push_back(*limit);
        repeats = graph_.given(repeats, needed);
      }
    }
  }

  last_ = limits.empty() ? graph_.unknown(64) : limits.front();
  for (NodeId limit : limits) last_ = graph_.minimum(last_, limit, false);
  iteration_ = graph_.fresh(Op::iteration, 64, last_);
  for (NodeId limit : limits)
    runs_ = graph_.both(runs_, graph_.negate(graph_.less(limit, iteration_, false)));
  if (repeats != always) {  // something else may end the loop sooner
    runs_ = graph_.both(runs_, graph_.unknown(1));
    if (!limits.empty()) last_ = graph_.minimum(last_, graph_.unknown(64), false);
  }
}

Graph::Replacements Recurrences::progressionsAt(NodeId counter) {
  Graph::Replacements values;
  for (const auto& [carried, progression] : progressions_) {
    const NodeId steps = graph_.resize(counter, graph_.widthOf(progression.step));
    const NodeId narrow =
        graph_.binary(Op::add, progression.start, graph_.binary(Op::multiply, steps, progression.step));
    if (graph_[carried].op == Op::resize) {
      values[carried] = narrow;
      continue;
    }
    const auto [first, next] = graph_.sourcesOf(carried);
    const auto widen = [&, isSigned = graph_[next].isSigned, width = graph_.widthOf(first)](NodeId id) {
      return graph_.resize(id, width, isSigned);
    };
    const NodeId value = widen(narrow);
    values[carried] = widen(progression.start) == first
                          ? value
                          : graph_.select(graph_.equal(counter, graph_.constant(64, 0)), first, value);
  }
  return values;
}

Graph::Replacements Recurrences::valuesAt(NodeId counter) {
  Graph::Replacements values = progressionsAt(counter);
  values.insert(estimates_.begin(), estimates_.end());
  if (followers_.empty()) return values;
  Graph::Replacements before = progressionsAt(graph_.binary(Op::subtract, counter, graph_.constant(64, 1)));
  const NodeId isFirst = graph_.equal(counter, graph_.constant(64, 0));
  for (NodeId carried : followers_) {
    const auto [first, next] = graph_.sourcesOf(carried);
    values[carried] = graph_.select(isFirst, first, graph_.substitute(next, oldest_, before));
  }
  return values;
}

}  // namespace adsm::analysis
