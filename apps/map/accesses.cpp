#include "apps/map/accesses.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "apps/map/loop_syntax.hpp"

namespace adsm::map {
namespace {

using Kind = Node::Kind;

std::string quoted(const Variable* variable) {
  return '`' + variable->hostText + '`';
}

bool hasElements(const Node* node) {
  return node != nullptr && node->has(Kind::subscript);
}

}  // namespace

std::vector<RawAccess> AccessScanner::scan(const std::vector<const Node*>& statements, const Scope& scope) {
  scope_ = scope;
  assigned_.clear();
  for (const Node* node : statements) statement(*node, {scope});
  for (auto& [access, subscripts] : accesses_) {
    const Variable* variable = model_.arrays[access.array].variable;
    if (variable->type.isNumber()) access.isCertain = assigned_.contains(variable);
  }
  return std::exchange(accesses_, {});
}

void AccessScanner::statement(const Node& node, const Place& place) {
  switch (node.kind) {
    case Kind::block:
      for (const Node& child : node.children) statement(child, place);
      return;
    case Kind::declaration:
      if (node.variable->type.kind == Type::Kind::array && place.isCertain) {
        localArrays_[node.variable] = scope_.depth();
        return;
      }
      if (!node.variable->type.isNumber()) refuse(node, "computes the pointer " + quoted(node.variable));
      if (!node.children.empty()) expression(node[0], place);
      return scalar(node, false, true);
    case Kind::ifElse:
      return branches(node[0], &node[1], node.children.size() == 3 ? &node[2] : nullptr, place, true);
    case Kind::forLoop:
    case Kind::whileLoop:
    case Kind::doLoop: return loop(node, place);
    case Kind::jump:
      if (node.text == "return" || !place.inLoop) refuse(node, "has a " + node.text);
      return;
    case Kind::empty: return;
    default: return expression(node, place);
  }
}

void AccessScanner::loop(const Node& node, const Place& place) {
  Place inside{place.scope, false, true};
  if (node.kind != Kind::forLoop) {
    const std::set<const Variable*> before = assigned_;
    for (const Node& child : node.children) {
      statement(child, inside);
      assigned_ = before;
    }
    return;
  }
  statement(node[0], place);
  const std::set<const Variable*> before = assigned_;
  std::optional<Refusal> notAffine;
  Place tested = inside;  // the condition is also evaluated where the loop ends
  try {
    if (hasElements(&node)) {
      const Header header = reader_.header(node, place.scope, true);
      inside.scope = header.body;
      tested.scope = {header.body.counters, header.body.where | header.exits};
    }
  } catch (const Refusal& refusal) {
    notAffine = refusal;
  }
  try {
    for (const int part : {1, 3, 2}) {
      statement(node[part], part == 1 ? tested : inside);
      assigned_ = before;
    }
  } catch (const Refusal& refusal) {
    throw notAffine && refusal.reason.ends_with("not affine") ? *notAffine : refusal;
  }
}

// An affine condition narrows the points at which the branches touch memory.
void AccessScanner::branches(const Node& condition, const Node* ifTrue, const Node* ifFalse,
                             const Place& place, bool areStatements) {
  const std::optional<Set> whereTrue =
      hasElements(ifTrue) || hasElements(ifFalse) ? reader_.condition(condition, place.scope) : std::nullopt;
  expression(condition, place);
  // The affine parts of `a && b` narrow them too.
  Set narrowed = whereTrue.value_or(place.scope.where);
  if (!whereTrue && hasElements(ifTrue) && condition.is(Kind::binary, "&&")) {
    for (const Node* part : conjunctsOf(condition))
      narrowed = reader_.condition(*part, {place.scope.counters, narrowed}).value_or(narrowed);
  }
  const std::set<const Variable*> before = assigned_;
  const auto visit = [&](const Node* branch, const Set& where) {
    assigned_ = before;
    const Place inside{
        {place.scope.counters, where}, place.isCertain && whereTrue && !areStatements, place.inLoop};
    if (branch != nullptr) statement(*branch, inside);
    return assigned_;
  };
  const std::set<const Variable*> first = visit(ifTrue, narrowed);
  visit(ifFalse, whereTrue ? place.scope.where - *whereTrue : place.scope.where);
  std::erase_if(assigned_, [&](const Variable* variable) { return !first.contains(variable); });
}

void AccessScanner::expression(const Node& node, const Place& place) {
  if (node.kind == Kind::unsupported) refuse(node, node.text);
  if (node.type.kind == Type::Kind::floating && unit_.usesFloatEnvironment)
    refuse(node, "computes with floating point, in a file that uses <fenv.h>");
  if (node.kind == Kind::call) {
    std::vector<const Function*> callers;
    call(node, callers);
  } else if (node.modifiesFirstChild() && node.type.isAddress()) {
    refuse(node, node.writtenVariable() != nullptr ? "changes the pointer " + quoted(node.writtenVariable())
                                                   : "stores a pointer");
  } else if (!node.type.isNumber()) {
    refuse(node, node.type.isAddress() ? "uses a pointer as a value" : "uses a value that is not a number");
  }
  if (node.kind == Kind::conditional) return branches(node[0], &node[1], &node[2], place, false);
  if (node.is(Kind::binary, "&&")) return branches(node[0], &node[1], nullptr, place, false);
  if (node.is(Kind::binary, "||")) return branches(node[0], nullptr, &node[1], place, false);
  if (node.modifiesFirstChild()) {
    if (node.kind == Kind::assignment) expression(node[1], place);
    return use(node[0], place, node.text != "=", true);
  }
  if (node.kind == Kind::variable || node.kind == Kind::subscript || node.kind == Kind::field)
    return use(node, place, true, false);
  for (const Node& child : node.children) expression(child, place);
}

void AccessScanner::use(const Node& node, const Place& place, bool reads, bool writes) {
  if (node.kind == Kind::unsupported) refuse(node, node.text);
  if (node.kind == Kind::variable) return scalar(node, reads, writes);
  const Node& element = node.kind == Kind::field ? node[0] : node;
  if (element.kind != Kind::subscript)
    refuse(node, element.kind == Kind::unsupported ? element.text : "uses a struct as a value");
  Address found = offset(address(element[0], place.scope), element[1], 1, place.scope);
  const int array = arrayFor(*found.base);
  model_.arrays[array].isWritten |= writes;
  accesses_.push_back(
      {{.array = array,
        .nodes = {&node},
        .where = place.scope.where,
        .innerCounters = {place.scope.counters.begin() + scope_.depth(), place.scope.counters.end()},
        .field = node.kind == Kind::field ? &node : nullptr,
        .reads = reads,
        .writes = writes,
        .isCertain = place.isCertain},
       std::move(found.subscripts)});
}

// A statement has one access for each scalar. It reads the scalar only if it may see an earlier statement's
// value.
void AccessScanner::scalar(const Node& node, bool reads, bool writes) {
  const Variable* variable = node.variable;
  if (std::ranges::count(scope_.counters, variable) != 0) return;
  if (!reader_.isWritten(variable)) {
    reader_.input(node);
    return;
  }
  const int array = arrayFor(node);
  auto known = std::ranges::find(accesses_, array, [](const RawAccess& raw) { return raw.access.array; });
  if (known == accesses_.end()) known = accesses_.insert(known, {{.array = array, .where = scope_.where}});
  known->access.nodes.push_back(&node);
  known->access.reads |= reads && !assigned_.contains(variable);
  known->access.writes |= writes;
  if (writes) assigned_.insert(variable);
}

AccessScanner::Address AccessScanner::address(const Node& node, const Scope& scope) {
  const Polynomial zero = {{{}, constant(scope.depth(), 0)}};
  if (node.kind == Kind::variable) {
    if (reader_.isWritten(node.variable) && !localArrays_.contains(node.variable))
      refuse(node, "changes the pointer " + quoted(node.variable));
    return {&node, {zero}};
  }
  if (node.kind == Kind::subscript && node.type.kind == Type::Kind::array) {
    Address row = offset(address(node[0], scope), node[1], 1, scope);
    row.subscripts.push_back(zero);
    return row;
  }
  if (node.is(Kind::unary, "&") && node[0].kind == Kind::subscript)
    return offset(address(node[0][0], scope), node[0][1], 1, scope);
  if (node.is(Kind::binary, "+") || node.is(Kind::binary, "-")) {
    const int pointer = node[0].type.isAddress() ? 0 : 1;
    return offset(address(node[pointer], scope), node[1 - pointer], node.text == "+" ? 1 : -1, scope);
  }
  if (node.kind == Kind::unsupported) refuse(node, node.text);
  if (node.kind == Kind::field && node.type.kind == Type::Kind::array)
    refuse(node, "uses an array inside an array's element");
  refuse(node, node.kind == Kind::subscript || node.kind == Kind::field
                   ? "follows a pointer that is stored in an array"
                   : "computes a pointer");
}

AccessScanner::Address AccessScanner::offset(Address start, const Node& index, long sign,
                                             const Scope& scope) {
  std::optional<Polynomial> terms = reader_.index(index, scope);
  if (!terms) refuse(index, "has a subscript of " + quoted(start.base->variable) + " that is not affine");
  for (auto& [factors, function] : *terms) function = function * sign;
  start.subscripts.back() = start.subscripts.back() + *terms;
  return start;
}

int AccessScanner::arrayFor(const Node& use) {
  const Variable* variable = use.variable;
  const auto known = std::ranges::find(model_.arrays, variable, &Array::variable);
  if (known != model_.arrays.end()) return static_cast<int>(known - model_.arrays.begin());
  reader_.watch(use);
  Array array{.variable = variable,
              .name = model_.names.take(variable->name),
              .element = variable->type,
              .isWritten = variable->type.isNumber()};
  std::vector<Type> levels;
  for (; array.element.isAddress(); array.element = Type(*array.element.element))
    levels.push_back(*array.element.element);
  if (array.element.bytes == 0)
    refuse(use, "uses " + quoted(variable) + ", whose elements are not supported");

  std::string row = variable->hostText, element = row;
  for (std::size_t level = 0; level < levels.size(); ++level) element += "[0]";
  for (const Type& level : levels) {
    row += "[0]";
    Stride& stride = array.strides.emplace_back();
    if (level.bytes != 0) {
      stride.constant = level.bytes / array.element.bytes;
    } else {
      stride.factors = {reader_.parameterFor(fmt::format("(sizeof {} / sizeof {})", row, element),
                                             variable->name + "_stride", {Type::Kind::integer, true, 8, 8})};
    }
  }
  model_.arrays.push_back(std::move(array));
  return static_cast<int>(model_.arrays.size()) - 1;
}

// A function of the file may be called if it only computes a number from numbers.
void AccessScanner::call(const Node& node, std::vector<const Function*>& callers) {
  const Function* function = unit_.find(node.text);
  const auto fail = [&](const std::string& why) { refuse(node, "calls `" + node.text + '`' + why); };
  if (function == nullptr) {
    const std::string name = libraryFunction(node.text);
    if (name.empty()) fail("");
    const bool neverFails =
        node.type.isInteger() || name.find("abs") != std::string::npos || name.starts_with("fm");
    if (unit_.readsErrno && (!neverFails || name.starts_with("fmod") || name.starts_with("ilogb")))
      fail(", in a file that tests errno; -fno-math-errno allows that");
    return;
  }
  const auto isNumber = [](const Variable* variable) { return variable->type.isNumber(); };
  const auto hasType = [](const Node& argument, const Variable* parameter) {
    return argument.type.sameAs(parameter->type);
  };
  if (std::ranges::count(callers, function) != 0) fail(", which is recursive");
  if (function->isReplaceable || !function->unreadable.empty() || !function->result.isNumber() ||
      !std::ranges::all_of(function->parameters, isNumber) ||
      !std::ranges::equal(node.children, function->parameters, hasType)) {
    fail(", which does not just compute a number from numbers");
  }
  if (std::ranges::count(model_.callees, function) != 0) return;
  callers.push_back(function);
  function->body.forEach([&](const Node& part) {
    const bool isForeign = part.variable != nullptr && (part.variable->escapes || !isNumber(part.variable));
    if (isForeign || part.kind == Kind::unsupported || part.type.isAddress())
      fail(", which does not just compute a number from numbers");
    try {
      if (part.kind == Kind::call) call(part, callers);
    } catch (const Refusal& inner) {
      fail(", which " + inner.reason);
    }
  });
  callers.pop_back();
  model_.callees.push_back(function);
}

}  // namespace adsm::map
