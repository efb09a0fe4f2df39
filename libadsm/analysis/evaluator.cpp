#include "libadsm/analysis/evaluator.hpp"

#include <cstring>

#include "libadsm/analysis/operations.hpp"
#include "libadsm/analysis/real.hpp"

namespace adsm::analysis {
namespace {

constexpr std::size_t mostCases = 32, mostClauses = 32;
constexpr std::size_t mostOnData =
    8;                         // of either, where data decides: there, more would seldom bound anything
constexpr Wide mostWraps = 3;  // that are told apart as cases
constexpr Interval negative{-infinity, -1}, zero{0, 0}, natural{0, infinity}, positive{1, infinity};

Cases only(Form form) {
  Cases cases(1);
  cases.front().form = std::move(form);
  return cases;
}

// Joins `clause` to one that differs from it only by a neighbouring range, if there is one.
void addClause(Clauses& clauses, Clause clause) {
  for (auto other = clauses.begin(); other != clauses.end(); ++other) {
    if (other->certain != clause.certain || other->constraints.size() != clause.constraints.size()) continue;
    const auto [mine, theirs] = std::ranges::mismatch(clause.constraints, other->constraints);
    if (mine == clause.constraints.end()) return;
    if (mine->sum != theirs->sum || !std::equal(mine + 1, clause.constraints.end(), theirs + 1)) continue;
    if (mine->range.intersect(theirs->range).size() < 0) continue;
    mine->range = mine->range.hull(theirs->range);
    if (mine->range == Interval{}) clause.constraints.erase(mine);
    clauses.erase(other);
    return addClause(clauses, std::move(clause));
  }
  clauses.push_back(std::move(clause));
}

// Puts one uncertain clause in the place of those on data, or of all, if there are too many.
void limit(Clauses& clauses, const Algebra& algebra) {
  if (clauses.size() <= mostOnData) return;
  auto weak = std::partition(clauses.begin(), clauses.end(),
                             [&](const Clause& each) { return algebra.isExact(each); });
  if (static_cast<std::size_t>(weak - clauses.begin()) > mostClauses) weak = clauses.begin();
  if (static_cast<std::size_t>(clauses.end() - weak) <= mostOnData) return;
  for (auto other = weak + 1; other != clauses.end(); ++other) *weak = weak->hull(*other);
  clauses.erase(weak + 1, clauses.end());
}

}  // namespace

std::optional<std::uint64_t> launchValueOf(const Node& node, const LaunchValues& launch) {
  if (node.op == Op::variable) {
    if (node.value >= launch.variables.size() || launch.variables[node.value] == 0) return std::nullopt;
    return launch.variables[node.value];
  }
  if (node.value + node.width / 8 > launch.arguments.size()) return std::nullopt;
  std::uint64_t value = 0;
  std::memcpy(&value, launch.arguments.data() + node.value, node.width / 8);
  return value;
}

Evaluator::Evaluator(const Graph& graph, const LaunchValues& launch, const Box& box, Budget& budget)
    : graph_(graph), launch_(launch), budget_(budget), known_(graph.size()) {
  for (int axis = 0; axis < 3; ++axis) {
    threadIndex_[axis] = algebra_.symbol({.range = {0, Wide{launch.block[axis]} - 1}});
    blockIndex_[axis] = algebra_.symbol({.range = {box.begin[axis], Wide{box.end[axis]} - 1}});
  }
}

const Cases& Evaluator::valueOf(NodeId id) {
  if (known_[id][0] == 0) {
    const Node node = graph_[id];
    Cases cases;
    try {
      cases = limited(compute(node), node.width);
    } catch (const TooHard&) {
      if (budget_.exhausted()) throw;
      cases = anyValue(node.width);
    }
    budget_.spend();
    values_.push_back(std::move(cases));
    known_[id][0] = values_.size();
  }
  return values_[known_[id][0] - 1];
}

Cases Evaluator::anyValue(unsigned width) {
  return only(algebra_.opaque(Interval::ofType(width, true)));
}

Interval Evaluator::boundsOf(const Cases& cases) const {
  Interval bounds{infinity, -infinity};
  for (const Case& each : cases) bounds = bounds.hull(algebra_.boundsOf(each.form, each.when));
  return bounds;
}

bool Evaluator::isLoose(const Cases& cases) const {
  return std::ranges::any_of(cases, [&](const Case& each) { return algebra_.isLoose(each.form.terms); });
}

Cases Evaluator::limited(Cases cases, unsigned width) {
  if (cases.empty()) return anyValue(width);
  for (Case& each : cases) each.form = each.form.wrapped(width);
  if (std::ranges::all_of(cases, [&](const Case& each) { return each.form == cases.front().form; })) {
    cases.resize(1);
    cases.front().when = {};
  }
  const auto onData = [&](const Case& each) {
    return algebra_.isOpaque(each.form.terms) || !algebra_.isExact(each.when);
  };
  if (cases.size() <= mostOnData || (cases.size() <= mostCases && std::ranges::none_of(cases, onData)))
    return cases;
  return only(algebra_.opaque(boundsOf(cases)));
}

void Evaluator::addCase(Cases& out, Clause when, const Form& test, Interval range, const Form& form) {
  if (algebra_.require(when, test, range)) out.push_back({std::move(when), form});
}

void Evaluator::addNumber(Cases& out, const Case& value, unsigned width, bool isSigned) {
  const Interval type = Interval::ofType(width, isSigned), bounds = algebra_.boundsOf(value.form, value.when);
  const Wide first = (bounds.low - type.low) >> width, last = (bounds.high - type.low) >> width;
  if (last - first >= mostWraps) {
    const Form wraps = algebra_.quotient(value.form.shifted(-type.low), type.size());
    out.push_back({value.when, value.form.plus(wraps, -type.size())});
    return;
  }
  for (Wide wraps = first; wraps <= last; ++wraps) {
    const Form form = value.form.shifted(-wraps * type.size());
    if (first == last) {
      out.push_back({value.when, form});
    } else {
      addCase(out, value.when, form, type, form);
    }
  }
}

Cases Evaluator::numberOf(NodeId id, bool isSigned) {
  Cases numbers;
  for (const Case& value : valueOf(id)) addNumber(numbers, value, graph_.widthOf(id), isSigned);
  return numbers;
}

// Calls operation(out, clause, leftForm, rightForm) for each pair of cases that can apply together.
template <typename Operation>
Cases Evaluator::combine(const Cases& left, const Cases& right, Operation operation) {
  budget_.spend(left.size() * right.size());
  Cases out;
  for (const Case& first : left) {
    for (const Case& second : right) {
      Clause when = first.when;
      if (when.add(second.when)) operation(out, when, first.form, second.form);
    }
  }
  return out;
}

Cases Evaluator::compute(const Node& node) {
  const NodeId left = node.operands[0], right = node.operands[1];
  const auto modular = [&](auto operation) {
    const Cases& first = valueOf(left);
    return combine(first, valueOf(right), [&](Cases& out, const Clause& when, const Form& a, const Form& b) {
      out.push_back({when, operation(when, a, b)});
    });
  };
  switch (node.op) {
    case Op::constant: return only({node.value, {}});
    case Op::argument:
    case Op::variable: {
      const auto value = launchValueOf(node, launch_);
      if (value) return only({*value, {}});
      if (node.op == Op::argument) return anyValue(node.width);
      [[fallthrough]];
    }
    case Op::elsewhere:
    case Op::argumentAddress:
      return only(algebra_.symbol(
          {.range = Interval::ofType(64, true), .opaque = true, .loose = true, .elsewhere = true}));
    case Op::threadIndex: return only(threadIndex_[node.value]);
    case Op::blockIndex: return only(blockIndex_[node.value]);
    case Op::blockSize: return only({launch_.block[node.value], {}});
    case Op::gridSize: return only({launch_.grid[node.value], {}});
    case Op::iteration: return counter(node);
    case Op::shrinking:
    case Op::doubling: return geometric(node);
    case Op::realToInteger: return fromReal(node);
    case Op::add:
    case Op::subtract:
      return modular([&](const Clause&, const Form& a, const Form& b) {
        return a.plus(b, node.op == Op::add ? 1 : -1);
      });
    case Op::multiply:
      return modular(
          [&](const Clause& when, const Form& a, const Form& b) { return multiply(algebra_, when, a, b); });
    case Op::bitAnd:
    case Op::bitOr:
    case Op::bitXor:
      return modular([&](const Clause& when, const Form& a, const Form& b) {
        return bitwise(algebra_, when, node.op, node.width, a, b);
      });
    case Op::multiplyHigh:
      return combine(
          numberOf(left, node.isSigned), numberOf(right, node.isSigned),
          [&](Cases& out, const Clause& when, const Form& a, const Form& b) {
            out.push_back({when, algebra_.quotient(multiply(algebra_, when, a, b), powerOfTwo(node.width))});
          });
    case Op::divide:
    case Op::remainder: return division(node);
    case Op::shiftLeft:
    case Op::shiftRight: return shift(node);
    case Op::resize: return node.width < graph_.widthOf(left) ? valueOf(left) : numberOf(left, node.isSigned);
    case Op::select: return selection(node);
    case Op::stepsToPass: return stepsToPass(node);
    case Op::stepsToZero: return stepsToZero(node);
    default: return anyValue(node.width);
  }
}

Cases Evaluator::counter(const Node& node) {
  const Cases last = numberOf(node.operands[0], false);
  const Interval range{0, std::clamp<Wide>(boundsOf(last).high, 0, lowBits(64))};
  return only(algebra_.symbol({.range = range, .loose = isLoose(last)}));
}

Cases Evaluator::geometric(const Node& node) {
  Interval range = boundsOf(numberOf(node.operands[0], node.isSigned));
  if (node.op == Op::shrinking) {
    range = range.hull(zero);
  } else {
    range.high = std::max(range.high, boundsOf(numberOf(node.operands[1], node.isSigned)).high);
    const Interval type = Interval::ofType(node.width, node.isSigned);
    if (range.low < 0 || !type.contains(range.scaled(2))) return anyValue(node.width);
  }
  return only(algebra_.opaque(range));
}

Cases Evaluator::fromReal(const Node& node) {
  bool loose = false;
  const auto integerBounds = [&](NodeId id, bool isSigned) {
    const Cases cases = numberOf(id, isSigned);
    loose = loose || isLoose(cases);
    return boundsOf(cases);
  };
  const Interval range = integerBoundsOf(graph_, node, integerBounds, budget_);
  return only(algebra_.symbol({.range = range, .opaque = true, .loose = loose}));
}

Cases Evaluator::selection(const Node& node) {
  Cases out;
  for (bool outcome : {true, false}) {
    for (const Clause& clause : clausesOf(node.operands[0], outcome)) {
      for (Case each : valueOf(node.operands[outcome ? 1 : 2])) {
        budget_.spend();
        if (each.when.add(clause)) out.push_back(std::move(each));
      }
    }
  }
  return out;
}

// PTX rounds towards zero, and leaves the result of a division by zero open.
Cases Evaluator::division(const Node& node) {
  const bool wantsQuotient = node.op == Op::divide;
  const auto divide = [&](Cases& out, const Clause& when, const Form& dividend, const Form& divisor) {
    const Interval divisors = algebra_.boundsOf(divisor, when);
    if (divisors.contains(zero)) return out.push_back({when, anyValue(node.width).front().form});
    for (int sign : {1, -1}) {
      Clause signKnown = when;
      if (!algebra_.require(signKnown, dividend, sign > 0 ? natural : negative)) continue;
      const Form size = dividend.scaled(sign);
      const Interval by = divisors.low > 0 ? divisors : -divisors;
      Form result;
      if (by.size() == 1) {
        result = wantsQuotient ? algebra_.quotient(size, by.low) : algebra_.remainder(size, by.low);
      } else {
        const Interval sizes = algebra_.boundsOf(size, signKnown).hull(zero).intersect(natural);
        result =
            algebra_.opaque({0, wantsQuotient ? sizes.high / by.low : std::min(sizes.high, by.high - 1)});
      }
      out.push_back({signKnown, result.scaled(wantsQuotient && divisors.low < 0 ? -sign : sign)});
    }
  };
  return combine(numberOf(node.operands[0], node.isSigned), numberOf(node.operands[1], node.isSigned),
                 divide);
}

// An amount past the width counts as the width.
Cases Evaluator::shift(const Node& node) {
  const bool left = node.op == Op::shiftLeft;
  const auto apply = [&](Cases& out, const Clause& when, const Form& value, const Form& amount) {
    const Interval amounts = algebra_.boundsOf(amount, when);
    const Wide least = powerOfTwo(std::clamp<Wide>(amounts.low, 0, node.width));
    const Wide most = powerOfTwo(std::clamp<Wide>(amounts.high, 0, node.width));
    if (least == most)
      return out.push_back({when, left ? value.scaled(least) : algebra_.quotient(value, least)});
    const Interval bounds = algebra_.boundsOf(value, when);
    const auto shifted = [&](Wide by) {
      return left ? bounds.scaled(by) : Interval{floorDivide(bounds.low, by), floorDivide(bounds.high, by)};
    };
    out.push_back({when, algebra_.opaque(shifted(least).hull(shifted(most)))});
  };
  const Cases values = left ? valueOf(node.operands[0]) : numberOf(node.operands[0], node.isSigned);
  return combine(values, numberOf(node.operands[1], false), apply);
}

Cases Evaluator::stepsToPass(const Node& node) {
  const Cases& steps = valueOf(node.operands[1]);
  if (steps.size() != 1 || !steps.front().form.isConstant()) return anyValue(64);

  // Mirrored, if need be, so that the loop goes on while counter < bound.
  const int sign = (node.value & passingDown) != 0 ? -1 : 1;
  const Wide step = sign * steps.front().form.constant;
  const bool counterIsSigned = (node.value & passingSigned) != 0;
  // Inside this the counter neither wraps nor changes its meaning in the comparison.
  const Interval safe = Interval::ofType(graph_.widthOf(node.operands[0]), counterIsSigned)
                            .intersect(Interval::ofType(graph_.widthOf(node.operands[2]), node.isSigned))
                            .scaled(sign);
  const auto count = [&](Cases& out, const Clause& when, const Form& first, const Form& limit) {
    const Form start = first.scaled(sign),
               bound = limit.scaled(sign).shifted((node.value & passingInclusive) != 0 ? 1 : 0);
    const auto giveUpIf = [&](Clause clause, const Form& test, Interval range) {
      if (algebra_.require(clause, test, range))
        out.push_back({clause, algebra_.opaque(Interval::ofType(64, false))});
    };
    Clause clause = when;
    giveUpIf(clause, start, {-infinity, safe.low - 1});
    giveUpIf(clause, start, {safe.high + 1, infinity});
    if (!algebra_.require(clause, start, safe)) return;

    const Form distance = bound.plus(start, -1);
    if (step <= 0) {
      addCase(out, clause, distance, {-infinity, 0}, {});
      return giveUpIf(clause, distance, positive);
    }
    addCase(out, clause, distance, {-infinity, -step}, {});
    if (!algebra_.require(clause, distance, {1 - step, infinity})) return;
    const Form steps = algebra_.quotient(distance.shifted(step - 1), step);
    const Form stop = start.plus(steps, step);
    giveUpIf(clause, stop, {safe.high + 1, infinity});
    addCase(out, clause, stop, {-infinity, safe.high}, steps);
  };
  return combine(numberOf(node.operands[0], counterIsSigned), numberOf(node.operands[2], node.isSigned),
                 count);
}

Cases Evaluator::stepsToZero(const Node& node) {
  const Cases& steps = valueOf(node.operands[1]);
  if (steps.size() != 1 || !steps.front().form.isConstant() || steps.front().form.constant == 0)
    return anyValue(64);
  const Wide step = steps.front().form.constant;
  Cases distances;
  for (const Case& start : valueOf(node.operands[0])) {
    addNumber(distances, {start.when, start.form.scaled(step > 0 ? -1 : 1)}, graph_.widthOf(node.operands[0]),
              false);
  }
  for (Case& distance : distances) {
    const bool hitsZero = commonDivisor(distance.form.commonFactor(), distance.form.constant) % step == 0;
    distance.form =
        hitsZero ? distance.form.dividedBy(magnitude(step)) : algebra_.opaque(Interval::ofType(64, false));
  }
  return distances;
}

const Clauses& Evaluator::clausesOf(NodeId condition, bool outcome) {
  if (known_[condition][outcome] == 0) {
    const Node node = graph_[condition];
    Clauses clauses;
    try {
      clauses = node.op == Op::decide ? decision(node, outcome) : test(node, outcome);
    } catch (const TooHard&) {
      if (budget_.exhausted()) throw;
      clauses = {Clause{.certain = false}};
    }
    limit(clauses, algebra_);
    clauses_.push_back(std::move(clauses));
    known_[condition][outcome] = clauses_.size();
  }
  return clauses_[known_[condition][outcome] - 1];
}

Clauses Evaluator::test(const Node& node, bool outcome) {
  if (node.op == Op::constant) return Clauses((node.value != 0) == outcome ? 1 : 0);
  if (node.op != Op::less && node.op != Op::equal) return {Clause{.certain = false}};

  Clauses clauses;
  const auto compare = [&](Cases&, const Clause& when, const Form& left, const Form& right) {
    const Form difference = left.plus(right, -1);
    const auto allow = [&](Interval range) {
      Clause clause = when;
      if (algebra_.require(clause, difference, range)) addClause(clauses, std::move(clause));
    };
    if (node.op == Op::less) {
      allow(outcome ? negative : natural);
    } else if (outcome) {
      allow(zero);
    } else {
      allow(negative);
      allow(positive);
    }
    limit(clauses, algebra_);
  };
  const bool isSigned = node.isSigned || node.op == Op::equal;
  combine(numberOf(node.operands[0], isSigned), numberOf(node.operands[1], isSigned), compare);
  return clauses;
}

Clauses Evaluator::decision(const Node& node, bool outcome) {
  Clauses clauses;
  for (bool branch : {true, false}) {
    // The older tests come first: they often rule a branch out, and its test need not be looked at.
    const Clauses& rest = clausesOf(node.operands[branch ? 1 : 2], outcome);
    if (rest.empty()) continue;
    for (const Clause& tested : clausesOf(node.operands[0], branch)) {
      budget_.spend(rest.size());
      for (Clause clause : rest) {
        if (clause.add(tested)) addClause(clauses, std::move(clause));
      }
      limit(clauses, algebra_);
    }
  }
  return clauses;
}

}  // namespace adsm::analysis
