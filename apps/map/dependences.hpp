// Which statement instances must keep their order.
#pragma once

#include "apps/map/model.hpp"

namespace adsm::map {

// One array's accesses, from instances to elements.
struct Uses {
  UnionMap reads = noRelations(), certainWrites = noRelations(), possibleWrites = noRelations();

  UnionMap writes() const { return certainWrites | possibleWrites; }
};
Uses usesOf(const Model& model, int array);

// For each access in `sinks`, the earlier ones to its element, back to the last in `hiding`.
Flow findSources(const UnionMap& sinks, const UnionMap& hiding, const UnionMap& others,
                 const UnionMap& order);

// With `asReduction`, accumulations of one kind may run in any order among themselves.
UnionMap dependencesOf(const Model& model, int array, bool asReduction);

// What all of a statement's accesses to the array accumulate with; empty if some do not.
std::string reductionOf(const Statement& statement, int array);

}  // namespace adsm::map
