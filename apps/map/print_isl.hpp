// Prints isl's sets, functions and loops as C that is also CUDA. Every integer in it is a long.
#pragma once

#include <functional>
#include <map>

#include "apps/map/model.hpp"
#include "apps/map/print_source.hpp"

namespace adsm::map {

// From isl's names to the text for them. A name that is not there is printed as it is.
using Renaming = std::map<std::string, std::string>;

// adsm_min, adsm_max and adsm_floor, which the text may call, with this in front of each.
std::string helperFunctions(const std::string& qualifiers);

// Of parameters alone. They need only be right where `known` holds, if it exists.
std::string textOf(const Affine& function, const Set& known, const Renaming& names);
std::string textOf(const Set& condition, const Set& known, const Renaming& names);  // "1" if always true
std::string literalFor(long number);
// In brackets, unless it binds like a product or tighter.
std::string asFactor(const std::string& text);

// Prints loops that visit the instances in the lexical order of `schedule`.
struct LoopPrinter {
  // Given the values of an instance's counters.
  std::function<void(const std::string& statement, const std::vector<std::string>& values)> instance;
  // The name in the source of a statement's counter.
  std::function<std::string(const std::string& statement, int index)> counterName;
  bool declaresInFor = true;  // C89 does not allow it

  void print(const AstNode& node, Renaming names, Names taken, Code& code) const;
};
AstNode loopsFor(const UnionMap& schedule, const Set& known);
AstNode loopsFor(const Schedule& schedule, const Set& known);

}  // namespace adsm::map
