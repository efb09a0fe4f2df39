#include "apps/map/affine.hpp"

#include <algorithm>
#include <bit>

#include "apps/map/loop_syntax.hpp"
#include "apps/map/print_isl.hpp"
#include "apps/map/print_source.hpp"
#include "apps/map/simplify.hpp"

namespace adsm::map {
namespace {

using Kind = Node::Kind;

struct NotAffine {};

// A condition on a larger remainder is treated as one on data, since it would make isl slow and gain nothing.
constexpr long largestTestedDivisor = 16;
const Type longType{Type::Kind::integer, true, 8, 8};

Polynomial polynomial(const Affine& function) {
  return {{{}, function}};
}

Polynomial scaled(Polynomial terms, long factor) {
  for (auto& [factors, function] : terms) function = function * factor;
  return terms;
}

bool isAffine(const Polynomial& terms) {
  return terms.size() == 1 && terms.begin()->first.empty();
}

bool varies(const Polynomial& terms) {
  return std::ranges::any_of(terms, [](const auto& term) { return usesCounters(term.second); });
}

// The points at or after one of these, along the last counter.
Set from(const Set& points, long step) {
  const int last = countersOf(points) - 1;
  Map later = isl_map_universe(isl_space_map_from_set(isl_set_get_space(points)));
  for (int outer = 0; outer < last; ++outer)
    later = isl_map_equate(+later, isl_dim_in, outer, isl_dim_out, outer);
  later = (step > 0 ? isl_map_order_le : isl_map_order_ge)(+later, isl_dim_in, last, isl_dim_out, last);
  return isl_set_apply(+points, +later);
}

}  // namespace

Polynomial operator+(Polynomial sum, const Polynomial& other) {
  for (const auto& [factors, function] : other) {
    const auto [term, isNew] = sum.emplace(factors, function);
    if (!isNew) term->second = term->second + function;
  }
  return sum;
}

AffineReader::AffineReader(Model& model, const Arithmetic& arithmetic)
    : model_(model), arithmetic_(arithmetic), finite_(parametersOf(universe(0))) {
  model.invalid = noneOf(finite_);
  model.source.forEach([&](const Node& node) { written_.insert(node.writtenVariable()); });
}

void AffineReader::watch(const Node& use) {
  const Variable* variable = use.variable;
  if (variable->parent != nullptr) {
    if (use[0].variable != variable->parent || isWritten(variable->parent))
      refuse(use, "uses a member of `" + variable->parent->hostText + "`, which changes in the nest");
    watch(use[0]);
    const std::string isSet = variable->parent->hostText + " != 0";
    if (variable->parent->type.kind == Type::Kind::pointer &&
        std::ranges::count(model_.preconditions, isSet) == 0)
      model_.preconditions.push_back(isSet);
  }
  const bool isValue = variable->type.isNumber() || variable->type.kind == Type::Kind::pointer;
  if (isValue && variable->escapes && !isWritten(variable) &&
      std::ranges::count(model_.watched, variable) == 0)
    model_.watched.push_back(variable);
}

Input& AffineReader::input(const Node& use) {
  watch(use);
  const Variable& variable = *use.variable;
  const auto known = std::ranges::find(model_.inputs, variable.hostText, &Input::hostText);
  return known != model_.inputs.end() ? *known
                                      : model_.inputs.emplace_back(Input{model_.names.take(variable.name),
                                                                         variable.hostText, variable.type});
}

std::string AffineReader::parameterFor(const std::string& hostText, const std::string& wantedName,
                                       const Type& type) {
  if (const Input* known = model_.inputFor(hostText)) return known->name;
  return model_.inputs.emplace_back(Input{model_.names.take(wantedName), hostText, type, true}).name;
}

Affine AffineReader::valueOfFactor(const std::string& factor, int counters) const {
  const auto known = factors_.find(factor);
  return known != factors_.end() ? withCounters(known->second, counters) : parameter(counters, factor);
}

Affine AffineReader::productOf(const std::vector<std::string>& factors, const Affine& function) {
  std::vector<std::string> all = factors, texts;
  long times = 1;
  if (!isConstant(function, &times)) all.push_back(factorFor(function));
  for (const std::string& factor : all)
    texts.push_back("(unsigned long)" + std::ranges::find(model_.inputs, factor, &Input::name)->hostText);
  const std::string name = parameterFor("(long)(" + join(texts, " * ") + ')', join(all, "_"), longType);
  return parameter(sizeOf(isl_pw_aff_dim(function, isl_dim_in)), name) * times;
}

template <typename Read>
auto AffineReader::attempt(const Scope& scope, const Read& read) -> std::optional<decltype(read())> {
  scope_ = scope;
  invalid_ = noneOf(scope.where);
  pending_.clear();
  const auto before = std::tuple(model_.inputs, model_.names, model_.preconditions, factors_);
  try {
    return read();
  } catch (const NotAffine&) {
    std::tie(model_.inputs, model_.names, model_.preconditions, factors_) = before;
    return std::nullopt;
  }
}

// For an operand that is not evaluated everywhere.
template <typename Read>
auto AffineReader::onlyAt(const Set& points, const Read& read) -> decltype(read()) {
  const Set all = std::exchange(scope_.where, scope_.where & points);
  try {
    auto result = read();
    scope_.where = all;
    return result;
  } catch (const NotAffine&) {
    scope_.where = all;
    throw;
  }
}

void AffineReader::require(const Set& valid) {
  invalid_ = invalid_ | (scope_.where - valid);
}

// The checks of the last attempt apply to these points.
void AffineReader::commit(const Set& reached) {
  model_.invalid = model_.invalid | (parametersOf(invalid_ & reached) & contextOf(model_));
  for (const auto& [value, least, most] : pending_) {
    RangeCheck& check = model_.rangeChecks.emplace_back(RangeCheck{{}, least, most});
    for (const auto& [factors, function] : value)
      check.terms.push_back({factors, isl_map_range(+relation(reached, {function}))});
  }
}

std::optional<Polynomial> AffineReader::index(const Node& node, const Scope& scope) {
  isCondition_ = false;
  // Addresses wrap around as 64-bit integers do.
  auto result = attempt(scope, [&] { return node.type.bytes == sizeof(long) ? modular(node) : exact(node); });
  if (result) commit(scope.where);
  return result;
}

std::optional<Set> AffineReader::condition(const Node& node, const Scope& scope) {
  isCondition_ = true;
  auto result = attempt(scope, [&] { return truth(node) & scope.where; });
  if (result) commit(scope.where);
  return result;
}

bool AffineReader::isInvariant(const Node& node) const {
  return !node.any([&](const Node& part) {
    if (part.kind == Kind::variable) return isWritten(part.variable);
    const bool computes = part.kind == Kind::unary || part.kind == Kind::binary || part.kind == Kind::cast ||
                          part.kind == Kind::conditional;
    return !(computes || part.kind == Kind::constant) || part.isStep() || part.is(Kind::unary, "&");
  });
}

// The host evaluates it even if the program would not have, so it must not trap.
Affine AffineReader::opaque(const Node& node) {
  if (!isInvariant(node)) throw NotAffine{};
  std::string name;
  const auto prepare = [&](const auto& self, const Node& part) -> void {
    if (part.kind == Kind::variable) {
      name += (name.empty() ? "" : "_") + part.variable->name;
      return watch(part);
    }
    for (const Node& child : part.children) self(self, child);
    const bool divides = part.type.isInteger() && (part.is(Kind::binary, "/") || part.is(Kind::binary, "%"));
    if (divides && !(part[1].kind == Kind::constant && part[1].value > 0))
      model_.preconditions.push_back('(' + hostTextOf(part[1]) + ") > 0");
  };
  prepare(prepare, node);
  return parameter(scope_.depth(), parameterFor('(' + hostTextOf(node) + ')', "of_" + name, node.type));
}

Polynomial AffineReader::exact(const Node& node) {
  if (!node.type.isInteger()) throw NotAffine{};
  const auto [least, most] = rangeOf(node.type, largestIndex << 20);
  if (node.kind == Kind::constant) {
    if (node.value < std::max(least, -largestIndex) || node.value > largestIndex) throw NotAffine{};
    return polynomial(constant(scope_.depth(), node.value));
  }
  Polynomial value = modular(node);
  bool mayWrap = node.kind != Kind::variable && (!node.type.isSigned || arithmetic_.wraps);
  if (node.kind == Kind::cast) {
    const Type& source = node[0].type;
    mayWrap = node.type.bytes <= source.bytes || (source.isSigned && !node.type.isSigned);
  }
  if (!mayWrap) return value;
  if (isAffine(value)) {
    require(between(value.begin()->second, least, most));
  } else {
    pending_.push_back({value, least, most});
  }
  return value;
}

// Equal to the expression's value modulo the size of its type.
Polynomial AffineReader::modular(const Node& node) {
  if (!node.type.isInteger()) throw NotAffine{};
  const int depth = scope_.depth();
  if (node.kind == Kind::constant) {
    const long value = node.type.bytes == 4 ? static_cast<int>(node.value) : node.value;
    if (value < -largestIndex || value > largestIndex) throw NotAffine{};
    return polynomial(constant(depth, value));
  }
  if (node.kind == Kind::variable) {
    const auto found = std::ranges::find(scope_.counters, node.variable);
    if (found != scope_.counters.end())
      return polynomial(counter(depth, static_cast<int>(found - scope_.counters.begin())));
    if (isWritten(node.variable)) throw NotAffine{};
    Input& given = input(node);
    given.isParameter = true;
    return polynomial(parameter(depth, given.name));
  }
  try {
    return arithmetic(node);
  } catch (const NotAffine&) {
    return polynomial(opaque(node));
  }
}

Polynomial AffineReader::arithmetic(const Node& node) {
  const int depth = scope_.depth();
  const auto operand = [&](int index) {
    return node.type.isSigned && !arithmetic_.wraps ? exact(node[index]) : modular(node[index]);
  };
  const auto asNumber = [&](const Set& set) {
    return polynomial(choose(set, constant(depth, 1), constant(depth, 0)));
  };
  if (node.kind == Kind::cast) {
    if (node.type.kind == Type::Kind::boolean) return asNumber(truth(node[0]));
    return node.type.bytes <= node[0].type.bytes ? modular(node[0]) : exact(node[0]);
  }
  if (node.kind == Kind::conditional) {
    const Set test = truth(node[0]);
    const Affine ifTrue = onlyAt(test, [&] { return affine(node[1]); });
    return polynomial(
        choose(test, ifTrue, onlyAt(isl_set_complement(+test), [&] { return affine(node[2]); })));
  }
  if (node.is(Kind::unary, "+")) return operand(0);
  if (node.is(Kind::unary, "-")) return scaled(operand(0), -1);
  if (node.is(Kind::unary, "!")) return asNumber(truth(node));
  if (node.kind != Kind::binary) throw NotAffine{};
  if (node.text == "+" || node.text == "-") {
    const Polynomial first = operand(0);
    return first + scaled(operand(1), node.text == "+" ? 1 : -1);
  }
  if (node.text == "*") {
    const Polynomial first = operand(0);
    return product(first, operand(1));
  }
  if (node.text == "<<" && node[1].kind == Kind::constant && node[1].value >= 0 &&
      node[1].value < std::countr_zero(0UL + largestFactor))
    return scaled(operand(0), 1L << node[1].value);
  if (node.text == "/" || node.text == "%" || node.text == ">>" || node.text == "&")
    return polynomial(quotient(node));
  if (node.text.find_first_of("<>=") != std::string::npos && node.text != "<<") return asNumber(truth(node));
  throw NotAffine{};
}

std::string AffineReader::factorFor(const Affine& invariant) {
  const Affine function =
      isl_pw_aff_drop_dims(+invariant, isl_dim_in, 0, sizeOf(isl_pw_aff_dim(invariant, isl_dim_in)));
  Renaming toHost;
  for (const Input& known : model_.inputs) {
    if (!known.isParameter) continue;
    if (holds(isl_pw_aff_is_equal(function, parameter(0, known.name)))) return known.name;
    toHost[known.name] = "(long)" + known.hostText;
  }
  const std::string name =
      parameterFor('(' + textOf(bindCounters(function, {}), {}, toHost) + ')', "stride", longType);
  factors_.emplace(name, function);
  return name;
}

Polynomial AffineReader::product(const Polynomial& one, const Polynomial& other) {
  long number = 0;
  for (const auto& [factor, rest] : {std::pair(&one, &other), std::pair(&other, &one)}) {
    if (!isAffine(*factor) || !isConstant(factor->begin()->second, &number)) continue;
    if (std::abs(number) > largestFactor) throw NotAffine{};
    return scaled(*rest, number);
  }
  if (varies(other)) {
    if (varies(one)) throw NotAffine{};
    return product(other, one);
  }
  Polynomial result;
  for (const auto& [factors, function] : one) {
    for (const auto& [moreFactors, invariant] : other) {
      std::vector<std::string> all = factors;
      all.insert(all.end(), moreFactors.begin(), moreFactors.end());
      Affine rest = function;
      if (isConstant(invariant, &number)) {
        rest = rest * number;
      } else {
        all.push_back(factorFor(invariant));
      }
      if (!usesCounters(rest) && !isConstant(rest)) {
        all.push_back(factorFor(rest));
        rest = constant(scope_.depth(), 1);
      }
      std::ranges::sort(all);
      result = result + Polynomial{{all, rest}};
    }
  }
  return result;
}

Affine AffineReader::quotient(const Node& node) {
  const Affine dividend = affine(node[0]), divisor = affine(node[1]);
  const Affine zero = constant(scope_.depth(), 0);
  long number = 0;
  if (!isConstant(divisor, &number)) {
    // A periodic boundary, such as `(i + n - 1) % n`.
    if (node.text != "%" || usesCounters(divisor) || !usesCounters(dividend) || isCondition_)
      throw NotAffine{};
    const Set below =
        lessOrEqual(dividend + constant(scope_.depth(), 1), divisor * 3) & lessOrEqual(zero, dividend);
    const Set wraps = scope_.where - below;
    Set large = parametersOf(scope_.where) &
                parametersOf(lessOrEqual(constant(scope_.depth(), largestTestedDivisor), divisor));
    if (isSubset(large, parametersOf(wraps))) throw NotAffine{};
    require(below);
    return isl_pw_aff_gist(+choose(lessOrEqual(divisor * 2, dividend), dividend - divisor * 2,
                                   choose(lessOrEqual(divisor, dividend), dividend - divisor, dividend)),
                           +(scope_.where & below));
  }
  if (node.text == ">>") number = number >= 0 && number < 31 ? 1L << number : 0;
  if (node.text == "&") number = number >= 0 && std::has_single_bit(number + 1UL) ? number + 1 : 0;
  if (number <= 0 || number > (isCondition_ && usesCounters(dividend) ? largestTestedDivisor : largestFactor))
    throw NotAffine{};
  const bool roundsDown =
      node.text == ">>" || node.text == "&" || isSubset(scope_.where, lessOrEqual(zero, dividend));
  const Affine whole = roundsDown ? floorOf(dividend, number)
                                  : choose(lessOrEqual(zero, dividend), floorOf(dividend, number),
                                           floorOf(dividend * -1, number) * -1);
  return node.text == "/" || node.text == ">>" ? whole : dividend - whole * number;
}

Affine AffineReader::affine(const Node& node) {
  const std::size_t checks = pending_.size();
  const Polynomial value = exact(node);
  if (isAffine(value)) return value.begin()->second;
  pending_.resize(checks);
  return opaque(node);
}

Set AffineReader::truth(const Node& node) try {
  if (node.is(Kind::unary, "!")) return isl_set_complement(+truth(node[0]));
  if (node.is(Kind::binary, "&&") || node.is(Kind::binary, "||")) {
    const Set first = truth(node[0]);
    const auto second = [&] { return truth(node[1]); };
    return node.text == "&&" ? first & onlyAt(first, second)
                             : first | onlyAt(isl_set_complement(+first), second);
  }
  static const std::map<std::string, isl_set* (*)(isl_pw_aff*, isl_pw_aff*)> comparisons = {
      {"<", isl_pw_aff_lt_set},  {"<=", isl_pw_aff_le_set}, {">", isl_pw_aff_gt_set},
      {">=", isl_pw_aff_ge_set}, {"==", isl_pw_aff_eq_set}, {"!=", isl_pw_aff_ne_set}};
  if (node.kind != Kind::binary || !comparisons.contains(node.text))
    return isl_pw_aff_non_zero_set(+affine(node));
  const Affine left = affine(node[0]), right = affine(node[1]);
  return isl_set_coalesce(comparisons.at(node.text)(+left, +right));
} catch (const NotAffine&) {
  const Node isFalse{Kind::unary, {Type::Kind::boolean, false, 1, 1}, "!", 0, nullptr, {node}, node.at};
  return isl_pw_aff_nonneg_set(+(opaque(isFalse) * -1));
}

Header AffineReader::header(const Node& loop, const Scope& scope, bool loosely) {
  const Node& start = startOf(loop);
  const Variable* variable = start.writtenVariable();
  Header header{.body = scope, .step = stepOf(loop, variable)};
  if (loop[3].writes(variable) || loop[1].writes(variable))
    refuse(loop, "changes the counter `" + variable->name + "` in its loop");
  if (!loosely && hasJump(loop[3], "break")) refuse(loop, "has a loop with a break");

  isCondition_ = false;
  const std::optional<Affine> first = attempt(scope, [&] { return affine(start.children.back()); });
  if (!first) refuse(loop, "has a loop whose start is not affine");
  commit(scope.where);
  const int depth = scope.depth() + 1;
  const Affine own = counter(depth, depth - 1);
  const Affine distance = (own - withCounters(*first, depth)) * (header.step > 0 ? 1 : -1);
  const Affine steps = floorOf(distance, std::abs(header.step));
  header.body.counters.push_back(variable);
  header.body.where = withCounters(scope.where, depth) & lessOrEqual(constant(depth, 0), distance) &
                      equal(steps * std::abs(header.step), distance);

  std::vector<const Node*> tests = conjunctsOf(loop[1]);
  if (loosely)
    std::erase_if(tests,
                  [&](const Node* test) { return !attempt(header.body, [&] { return truth(*test); }); });
  const std::optional<Set> goesOn = attempt(header.body, [&] {
    Set all = header.body.where;
    for (const Node* test : tests) all = all & truth(*test);
    const auto [least, most] = rangeOf(variable->type, largestIndex);
    require(between(own, least, most));
    return all;
  });
  if (!goesOn || tests.empty() || loop[1].kind == Kind::empty)
    refuse(loop, "has a loop whose bound is not affine");

  const Set stops = header.body.where - *goesOn;
  const Set endless = parametersOf(scope.where - Set(isl_set_project_out(+stops, isl_dim_set, depth - 1, 1)));
  if (!isEmpty(endless) && isSubset(parametersOf(scope.where), endless))
    refuse(loop, "has a loop that only ends if its counter wraps around");
  finite_ = finite_ - endless;
  model_.invalid = model_.invalid | endless;
  const Map candidates =
      isl_map_move_dims(isl_map_from_range(+stops), isl_dim_in, 0, isl_dim_out, 0, depth - 1);
  header.exits =
      isl_set_flatten(isl_map_wrap((header.step > 0 ? isl_map_lexmin : isl_map_lexmax)(+candidates)));
  header.body.where = (*goesOn - from(stops, header.step)) & finite_;
  header.steps = isl_map_range(+relation(header.body.where, {steps}));
  commit(header.body.where | header.exits);
  return header;
}

}  // namespace adsm::map
