#include "apps/map/dependences.hpp"

namespace adsm::map {

Uses usesOf(const Model& model, int array) {
  Uses uses;
  for (const Statement& statement : model.statements) {
    for (const Access& access : statement.accesses) {
      if (access.array != array) continue;
      const UnionMap elements = unionOf(relationOf(model, statement, access));
      if (access.reads) uses.reads = uses.reads | elements;
      UnionMap& writes = access.isCertain ? uses.certainWrites : uses.possibleWrites;
      if (access.writes) writes = writes | elements;
    }
  }
  return uses;
}

Flow findSources(const UnionMap& sinks, const UnionMap& hiding, const UnionMap& others,
                 const UnionMap& order) {
  isl_union_access_info* accesses = isl_union_access_info_from_sink(isl_union_map_coalesce(+sinks));
  accesses = isl_union_access_info_set_must_source(accesses, isl_union_map_coalesce(+hiding));
  accesses = isl_union_access_info_set_may_source(accesses, isl_union_map_coalesce(+others));
  return isl_union_access_info_compute_flow(isl_union_access_info_set_schedule_map(accesses, +order));
}

std::string reductionOf(const Statement& statement, int array) {
  std::set<std::string> operations;
  for (const Access& access : statement.accesses) {
    if (access.array == array) operations.insert(access.reduction);
  }
  return operations.size() == 1 ? *operations.begin() : "";
}

UnionMap dependencesOf(const Model& model, int array, bool asReduction) {
  if (!model.arrays[array].isWritten) return noRelations();
  Uses uses = usesOf(model, array);
  std::map<std::string, UnionSet> accumulating;
  for (const Statement& statement : model.statements) {
    const std::string operation = asReduction ? reductionOf(statement, array) : "";
    if (operation.empty()) continue;
    const UnionSet instances = isl_union_map_domain(+unionOf(relation(statement.domain, {}, statement.name)));
    const auto [group, isNew] = accumulating.emplace(operation, instances);
    if (!isNew) group->second = isl_union_set_union(+group->second, +instances);
    // Once they are reordered, none of them hides an earlier access.
    uses.possibleWrites =
        uses.possibleWrites | isl_union_map_intersect_domain(+uses.certainWrites, +instances);
    uses.certainWrites = isl_union_map_subtract_domain(+uses.certainWrites, +instances);
  }
  const UnionMap order = sourceOrder(model);
  const auto pairs = [&](const UnionMap& sinks, const UnionMap& others) {
    return UnionMap(isl_union_flow_get_may_dependence(findSources(sinks, uses.certainWrites, others, order)));
  };
  UnionMap all =
      pairs(uses.reads, uses.possibleWrites) | pairs(uses.writes(), uses.reads | uses.possibleWrites);
  for (const auto& [operation, instances] : accumulating)
    all = all - UnionMap(isl_union_map_from_domain_and_range(+instances, +instances));
  return isl_union_map_coalesce(+all);
}

}  // namespace adsm::map
