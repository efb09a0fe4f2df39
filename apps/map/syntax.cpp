#include "apps/map/syntax.hpp"

#include <algorithm>
#include <string_view>

namespace adsm::map {

bool Type::sameAs(const Type& other) const {
  if (isAddress() && other.isAddress()) {
    // Two rows of variable length cannot be told apart, so they count as different.
    return element->sameAs(*other.element) && element->bytes == other.element->bytes && element->bytes != 0;
  }
  return kind == other.kind && isSigned == other.isSigned && bytes == other.bytes;
}

std::string Type::spelling() const {
  if (kind == Kind::boolean) return "bool";
  if (kind == Kind::floating) return bytes == 4 ? "float" : "double";
  if (bytes == 1) return isSigned ? "signed char" : "unsigned char";
  if (bytes == 4) return isSigned ? "int" : "unsigned";
  return std::string(isSigned ? "" : "unsigned ") + (bytes == 2 ? "short" : "long");
}

const Variable* Node::writtenVariable() const {
  if (kind == Kind::declaration) return variable;
  return modifiesFirstChild() && children[0].kind == Kind::variable ? children[0].variable : nullptr;
}

bool Node::sameAs(const Node& other) const {
  return kind == other.kind && value == other.value && variable == other.variable &&
         (kind == Kind::cast ? type.sameAs(other.type) : text == other.text) &&
         std::ranges::equal(children, other.children,
                            [](const Node& one, const Node& two) { return one.sameAs(two); });
}

bool Node::mentions(const Variable* wanted) const {
  return any([&](const Node& node) { return node.variable == wanted; });
}

bool Node::writes(const Variable* wanted) const {
  return any([&](const Node& node) { return node.writtenVariable() == wanted; });
}

bool Node::has(Kind wanted) const {
  return any([&](const Node& node) { return node.kind == wanted; });
}

Node dereferenced(Node node) {
  node.kind = Node::Kind::subscript;
  node.text.clear();
  node.children.push_back(
      {Node::Kind::constant, {Type::Kind::integer, true, 4, 4}, {}, 0, nullptr, {}, node.at});
  return node;
}

Node asField(Node member) {
  member.kind = Node::Kind::field;
  member.variable = nullptr;
  if (member.value < 0) {
    member.kind = Node::Kind::unsupported;
    member.text = "uses an array of unions";
  } else if (member[0].type.isAddress()) {
    member.children = {
        dereferenced({.type = *member[0].type.element, .children = member.children, .at = member.at})};
  } else if (member[0].kind == Node::Kind::field) {
    Node outer = std::move(member.children[0]);
    member.text.insert(0, outer.text + '_');
    member.value += outer.value;
    member.children = std::move(outer.children);
  }
  return member;
}

const Function* Unit::find(const std::string& name) const {
  const auto found = std::ranges::find(functions, name, &Function::name);
  return found != functions.end() ? &*found : nullptr;
}

void refuse(const Node& node, std::string reason) {
  throw Refusal{std::move(reason), node.at.line};
}

std::string libraryFunction(const std::string& name) {
  constexpr std::string_view floating =
      " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 "
      "fabs fdim"
      " floor fma fmax fmin fmod hypot ilogb ldexp llrint llround log log10 log1p log2 logb lrint lround "
      "nearbyint"
      " nextafter pow remainder rint round scalbn sin sinh sqrt tan tanh tgamma trunc ";
  constexpr std::string_view integer = " abs labs llabs ";
  constexpr std::string_view builtin = "__builtin_";
  std::string bare = name.starts_with(builtin) ? name.substr(builtin.size()) : name;
  const auto isIn = [](std::string_view list, const std::string& word) {
    return list.find(' ' + word + ' ') != std::string_view::npos;
  };
  if (isIn(floating, bare) || isIn(integer, bare) ||
      (bare.ends_with('f') && isIn(floating, bare.substr(0, bare.size() - 1)))) {
    return bare;
  }
  if (name == "__builtin_isnan" || name == "__builtin_isfinite") return bare;
  if (name == "__builtin_popcount") return "__popc";
  if (name == "__builtin_popcountl" || name == "__builtin_popcountll") return "__popcll";
  return {};
}

}  // namespace adsm::map
