#include "apps/map/reductions.hpp"

#include <algorithm>

namespace adsm::map {
namespace {

using Kind = Node::Kind;
using Uses = std::map<const Node*, std::string>;

std::string operationOf(const std::string& symbol) {
  static const std::map<std::string, std::string> names = {{"+", "Add"}, {"-", "Add"}, {"*", "Multiply"},
                                                           {"&", "And"}, {"|", "Or"},  {"^", "Xor"}};
  const auto found = names.find(symbol);
  return found != names.end() ? found->second : "";
}

// Integers are accumulated modulo the target's size, so wider steps between do no harm.
bool keepsKind(const Node& step, const Node& target) {
  return step.type.kind == target.type.kind && step.type.bytes >= target.type.bytes;
}

// The target in `target + a - b`.
const Node* accumulatorIn(const Node& value, const Node& target, std::string& operation) {
  if (value.sameAs(target)) return &value;
  if (!keepsKind(value, target)) return nullptr;
  if (value.kind == Kind::cast) return accumulatorIn(value[0], target, operation);
  const std::string own = value.kind == Kind::binary ? operationOf(value.text) : "";
  if (own.empty() || (!operation.empty() && operation != own)) return nullptr;
  operation = own;
  const Node* found = accumulatorIn(value[0], target, operation);
  return found != nullptr || value.text == "-" ? found : accumulatorIn(value[1], target, operation);
}

// `if (value > target) target = value`, and the same with `?:`, where `test` is the comparison.
void noteExtreme(const Node& test, const Node& target, const Node& value, bool takenIfTrue,
                 std::vector<const Node*> nodes, Uses& uses) {
  if (test.kind != Kind::binary || (test.text[0] != '<' && test.text[0] != '>') || test.text == "<<" ||
      test.text == ">>")
    return;
  const int side = test[0].sameAs(target) ? 0 : 1;
  if (!test[side].sameAs(target) || !test[1 - side].sameAs(value) ||
      value.any([](const Node& node) { return node.modifiesFirstChild(); }))
    return;
  const bool valueIsLarger = ((test.text[0] == '<') == (side == 0)) == takenIfTrue;
  nodes.insert(nodes.end(), {&target, &test[side]});
  for (const Node* node : nodes) uses[node] = valueIsLarger ? "Max" : "Min";
}

void noteAssignment(const Node& node, Uses& uses) {
  const Node &target = node[0], &value = node[1];
  if (node.text != "=") {
    if (value.type.kind == target.type.kind)
      uses[&target] = operationOf(node.text.substr(0, node.text.size() - 1));
    return;
  }
  std::string operation;
  if (const Node* accumulator = accumulatorIn(value, target, operation))
    uses[&target] = uses[accumulator] = operation;
  for (int side = 0; side < 2; ++side) {
    if (value.kind == Kind::conditional && value[1 + side].sameAs(target))
      noteExtreme(value[0], target, value[2 - side], side == 1, {&value[1 + side]}, uses);
    const bool isExtreme =
        value.kind == Kind::call && (value.text.starts_with("fmax") || value.text.starts_with("fmin"));
    if (isExtreme && value.text.size() <= 5 && value.children.size() == 2 && value[side].sameAs(target))
      uses[&target] = uses[&value[side]] = value.text.starts_with("fmax") ? "Max" : "Min";
  }
}

// Only statements count: the value of an assignment inside an expression is a partial result.
void note(const Node& node, Uses& uses) {
  if (node.isStep()) uses[&node[0]] = "Add";
  if (node.kind == Kind::assignment) noteAssignment(node, uses);
  if (node.kind == Kind::ifElse && node.children.size() == 2 && node[1].children.size() == 1 &&
      node[1][0].is(Kind::assignment, "="))
    noteExtreme(node[0], node[1][0][0], node[1][0][1], true, {}, uses);
  for (const Node& child : node.children) {
    if (node.kind == Kind::block || child.kind == Kind::block) note(child, uses);
  }
}

}  // namespace

void markReductions(Statement& statement, const Arithmetic& arithmetic) {
  Uses uses;
  for (const Node* node : statement.nodes) note(*node, uses);
  for (Access& access : statement.accesses) {
    const Type& type = access.nodes[0]->type;
    const std::string operation = uses[access.nodes[0]];
    const bool mayBeReordered =
        type.kind == Type::Kind::floating ? arithmetic.reordersFloats : type.bytes >= 4;
    access.accumulates = !operation.empty() && std::ranges::all_of(access.nodes, [&](const Node* node) {
      return uses[node] == operation;
    });
    if (access.accumulates && mayBeReordered) access.reduction = operation;
  }
}

}  // namespace adsm::map
