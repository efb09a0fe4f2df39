#include "apps/map/liveness.hpp"

namespace adsm::map {
namespace {

using Kind = Node::Kind;

struct Search {
  const Location& region;
  const Variable* variable;
  bool repeats;

  bool overwrites(const Node& node) const {
    return node.writtenVariable() == variable && (node.kind == Kind::declaration || node.text == "=") &&
           (node.children.empty() || !node.children.back().mentions(variable));
  }

  bool reads(const Node& node) const {
    if ((region.begin <= node.at.begin && node.at.end <= region.end) ||
        (!repeats && node.at.end <= region.begin))
      return false;
    if (node.kind == Kind::variable && node.variable == variable) return true;
    // What follows an assignment sees that value, unless the region comes between.
    const bool inOrder = node.kind == Kind::block || node.kind == Kind::forLoop;
    for (const Node& child : node.children) {
      const bool isFirstOrStatement = node.kind == Kind::block || &child == node.children.data();
      const bool regionFollows = child.at.begin < region.end && node.at.contains(region.begin);
      if (inOrder && isFirstOrStatement && overwrites(child)) {
        if (!regionFollows) return false;
      } else if (reads(child)) {
        return true;
      }
    }
    return false;
  }
};

}  // namespace

bool isReadAfter(const Function& function, const Location& region, const Variable* variable,
                 bool readsOldValue) {
  if (region.contains(variable->declaredAt)) return false;
  const bool repeats = function.body.any([&](const Node& node) {
    const bool loops =
        node.kind == Kind::forLoop || node.kind == Kind::whileLoop || node.kind == Kind::doLoop;
    return loops && node.at.begin < region.begin && node.at.contains(region.begin);
  });
  return variable->escapes || function.hasJumps || (repeats && readsOldValue) ||
         Search{region, variable, repeats}.reads(function.body);
}

}  // namespace adsm::map
