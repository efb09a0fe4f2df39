// Turns a kernel's expressions into linear forms, given a launch and a box of its thread blocks.
#pragma once

#include <array>
#include <deque>
#include <vector>

#include "libadsm/analysis/footprint.hpp"
#include "libadsm/analysis/graph.hpp"
#include "libadsm/analysis/linear.hpp"

namespace adsm::analysis {

struct Case {
  Clause when;
  Form form;
};

// For every thread and iteration some case applies, and each that applies gives the value.
using Cases = std::vector<Case>;

// Some clause holds if the condition does, and the condition holds if a certain clause does.
using Clauses = std::vector<Clause>;

// The value of an `argument` or a `variable`; none for a variable that is private to the module.
std::optional<std::uint64_t> launchValueOf(const Node& node, const LaunchValues& launch);

// What is not linear, or has too many cases, becomes an opaque symbol or an uncertain clause. Throws TooHard.
class Evaluator {
 public:
  Evaluator(const Graph& graph, const LaunchValues& launch, const Box& box, Budget& budget);

  const Cases& valueOf(NodeId id);           // right modulo 2^width
  Cases numberOf(NodeId id, bool isSigned);  // exact
  const Clauses& clausesOf(NodeId condition, bool outcome = true);
  Interval boundsOf(const Cases& cases) const;
  Algebra& algebra() { return algebra_; }

 private:
  Cases compute(const Node& node);
  Cases anyValue(unsigned width);
  bool isLoose(const Cases& cases) const;
  Cases limited(Cases cases, unsigned width);
  void addNumber(Cases& out, const Case& value, unsigned width, bool isSigned);
  template <typename Operation>
  Cases combine(const Cases& left, const Cases& right, Operation operation);
  void addCase(Cases& out, Clause when, const Form& test, Interval range, const Form& form);

  Cases counter(const Node& node);
  Cases geometric(const Node& node);
  Cases fromReal(const Node& node);
  Cases selection(const Node& node);
  Cases division(const Node& node);
  Cases shift(const Node& node);
  Cases stepsToPass(const Node& node);
  Cases stepsToZero(const Node& node);
  Clauses test(const Node& node, bool outcome);
  Clauses decision(const Node& node, bool outcome);

  const Graph& graph_;
  const LaunchValues& launch_;
  Budget& budget_;
  Algebra algebra_;
  std::array<Form, 3> threadIndex_, blockIndex_;
  // By node: 0, or one more than an index in `values_`, or in `clauses_` for the two outcomes.
  std::vector<std::array<std::uint32_t, 2>> known_;
  std::deque<Cases> values_;
  std::deque<Clauses> clauses_;
};

}  // namespace adsm::analysis
