#include "apps/map/loop_syntax.hpp"

namespace adsm::map {

using Kind = Node::Kind;

const Node& startOf(const Node& loop) {
  const Node& start = loop[0].kind == Kind::block && loop[0].children.size() == 1 ? loop[0][0] : loop[0];
  const Variable* variable = start.writtenVariable();
  if (variable == nullptr || variable->type.kind != Type::Kind::integer || variable->parent != nullptr ||
      start.children.empty() || !(start.kind == Kind::declaration || start.text == "=")) {
    refuse(loop, "has a loop that does not start one integer counter");
  }
  return start;
}

long stepOf(const Node& loop, const Variable* variable) {
  const Node& step = loop[2];
  if (step.writtenVariable() != variable)
    refuse(loop, "has a loop that does not step the counter that it starts");
  if (step.isStep()) return step.text == "++" ? 1 : -1;
  const Node* amount = &step[1];
  std::string operation = step.text.substr(0, 1);
  if (const Node& sum = step[1].withoutConversions(); step.text == "=" && sum.kind == Kind::binary) {
    const bool isFirst = sum[0].withoutConversions().variable == variable;
    if (isFirst || (sum.text == "+" && sum[1].withoutConversions().variable == variable)) {
      amount = &sum[isFirst ? 1 : 0];
      operation = sum.text;
    }
  }
  if ((operation != "+" && operation != "-") || amount->kind != Kind::constant || !amount->type.isInteger() ||
      amount->value == 0 || amount->value > largestFactor || amount->value < -largestFactor) {
    refuse(loop, "has a loop whose step is not a constant");
  }
  return operation == "+" ? amount->value : -amount->value;
}

std::vector<const Node*> conjunctsOf(const Node& condition) {
  if (!condition.is(Kind::binary, "&&")) return {&condition};
  std::vector<const Node*> all = conjunctsOf(condition[0]);
  for (const Node* other : conjunctsOf(condition[1])) all.push_back(other);
  return all;
}

}  // namespace adsm::map
