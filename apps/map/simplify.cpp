#include "apps/map/simplify.hpp"

#include <algorithm>
#include <set>
#include <span>

namespace adsm::map {
namespace {

using Kind = Node::Kind;

constexpr int largestDefinition = 100;  // in nodes

Node blockOf(std::vector<Node> statements, const Location& at) {
  return {.kind = Kind::block, .children = std::move(statements), .at = at};
}

void makeBlock(Node& statement) {
  if (statement.kind != Kind::block) statement = blockOf({statement}, statement.at);
}

bool isContinue(const Node& statement) {
  return statement.is(Kind::jump, "continue") ||
         (statement.kind == Kind::block && statement.children.size() == 1 && isContinue(statement[0]));
}

// `if (c) continue; rest` is `if (!c) { rest }`.
void replaceContinues(Node& body) {
  for (auto test = body.children.begin(); test != body.children.end(); ++test) {
    if (test->kind != Kind::ifElse || test->children.size() != 2 || !isContinue((*test)[1])) continue;
    Node rest = blockOf({test + 1, body.children.end()}, test->at);
    replaceContinues(rest);
    const Node negated{Kind::unary, {Type::Kind::integer, true, 4, 4}, "!", 0, nullptr, {(*test)[0]},
                       test->at};
    test->children = {negated, std::move(rest)};
    body.children.erase(test + 1, body.children.end());
    return;
  }
}

class Simplifier {
 public:
  Simplifier(const Node& region, const Liveness& isReadLater) : region_(region), isReadLater_(isReadLater) {
    region.forEach([&](const Node& node) { written_.insert(node.writtenVariable()); });
  }

  void visit(Node& node) {
    if (node.kind == Kind::block) return visitBlock(node);
    if (node.kind == Kind::forLoop) return visitLoop(node);
    const auto visitBody = [&](Node& body) {
      makeBlock(body);
      visit(body);
    };
    if (node.kind == Kind::doLoop) visitBody(node.children[0]);
    if (node.kind == Kind::ifElse || node.kind == Kind::whileLoop)
      std::for_each(node.children.begin() + 1, node.children.end(), visitBody);
  }

 private:
  void visitLoop(Node& loop) {
    Node& body = loop.children[3];
    makeBlock(body);
    replaceContinues(body);
    if (hasJump(body, "continue") && !hasJump(body, "break")) {
      const Node never{.kind = Kind::constant, .type = {Type::Kind::integer, true, 4, 4}, .at = body.at};
      body = blockOf({{.kind = Kind::doLoop, .children = {body, never}, .at = body.at}}, body.at);
    }
    counters_.push_back(loop[2].writtenVariable());
    visit(body);
    counters_.pop_back();
  }

  void visitBlock(Node& block) {
    std::vector<Node>& statements = block.children;
    for (std::size_t index = 0; index < statements.size(); ++index) {
      while (statements[index].is(Kind::binary, ",")) {
        const Node both = std::move(statements[index]);
        statements[index] = both[1];
        statements.insert(statements.begin() + static_cast<long>(index), both[0]);
      }
      Node& statement = statements[index];
      visit(statement);
      const std::span rest = std::span(statements).subspan(index + 1);
      if (!isDefinition(statement, rest)) continue;
      Node value = statement.children.back();
      if (value.kind == Kind::cast) value.text = "explicit";
      for (Node& later : rest) substitute(later, statement.writtenVariable(), value);
      const Variable* defined = statement.writtenVariable();
      if (statement.kind == Kind::declaration ||
          (defined->type.isAddress() && !isReadLater_(defined, false) && !isRead(defined, region_)))
        statement = {.at = statement.at};
    }
  }

  bool isDefinition(const Node& statement, std::span<const Node> rest) const {
    const Variable* defined = statement.writtenVariable();
    if (defined == nullptr || defined->escapes || defined->type.kind == Type::Kind::floating ||
        statement.children.empty() ||
        !(statement.kind == Kind::declaration || statement.is(Kind::assignment, "="))) {
      return false;
    }
    const auto stays = [&](const Variable* variable) {
      return std::ranges::none_of(rest, [&](const Node& later) { return later.writes(variable); });
    };
    int size = 0;
    const auto varies = [&](const Node& node) {
      ++size;
      if (node.kind == Kind::variable) {
        return node.variable == defined || !stays(node.variable) ||
               (written_.contains(node.variable) && std::ranges::count(counters_, node.variable) == 0);
      }
      return node.modifiesFirstChild() || node.kind == Kind::call || node.kind == Kind::unsupported;
    };
    return stays(defined) && !statement.children.back().any(varies) && size < largestDefinition &&
           !loads(statement.children.back());
  }

  static bool isRead(const Variable* variable, const Node& node) {
    if (node.is(Kind::assignment, "=") && node[0].variable == variable) return isRead(variable, node[1]);
    return node.variable == variable ||
           std::ranges::any_of(node.children, [&](const Node& child) { return isRead(variable, child); });
  }

  static bool loads(const Node& node) {
    const auto anyLoads = [](const Node& parent) { return std::ranges::any_of(parent.children, loads); };
    if (node.is(Kind::unary, "&") && node[0].kind == Kind::subscript) return anyLoads(node[0]);
    return ((node.kind == Kind::subscript || node.kind == Kind::field) &&
            node.type.kind != Type::Kind::array) ||
           anyLoads(node);
  }

  static void substitute(Node& node, const Variable* variable, const Node& value) {
    if (node.kind == Kind::variable && node.variable == variable) {
      const Location at = node.at;
      node = value;
      node.at = at;
      return;
    }
    for (Node& child : node.children) substitute(child, variable, value);
    // A member of what a replaced pointer points at is a field of an element.
    if (node.kind == Kind::variable && !node.children.empty() && node[0].variable != node.variable->parent)
      node = asField(std::move(node));
  }

  const Node& region_;
  const Liveness& isReadLater_;
  std::set<const Variable*> written_;
  std::vector<const Variable*> counters_;
};

}  // namespace

void simplify(Node& region, const Liveness& isReadLater) {
  Simplifier(region, isReadLater).visit(region);
}

bool hasJump(const Node& statement, const char* jump) {
  if (statement.kind == Kind::forLoop || statement.kind == Kind::whileLoop || statement.kind == Kind::doLoop)
    return false;
  return statement.is(Kind::jump, jump) ||
         std::ranges::any_of(statement.children, [&](const Node& child) { return hasJump(child, jump); });
}

}  // namespace adsm::map
