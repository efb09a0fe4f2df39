#include "apps/map/privatise.hpp"

#include <algorithm>

#include "apps/map/dependences.hpp"

namespace adsm::map {
namespace {

struct DataFlow {
  UnionMap values;      // from a write to a read
  UnionMap unwritten;   // reads that may see the value from before the region
  UnionMap surelyLast;  // writes whose value outlasts the region, to their elements
  UnionMap maybeLast;
};

DataFlow dataFlowOf(const Model& model, int array, bool withLast) {
  const Uses uses = usesOf(model, array);
  const UnionMap order = sourceOrder(model);
  const Flow flow = findSources(uses.reads, uses.certainWrites, uses.possibleWrites, order);
  DataFlow result{isl_union_flow_get_may_dependence(flow), isl_union_flow_get_may_no_source(flow),
                  noRelations(), noRelations()};
  if (!withLast) return result;
  const UnionMap everything = isl_union_map_from_range(isl_union_map_range(+uses.writes()));
  const UnionMap atEnd =
      unionOf(relation(universe(0), std::vector(sourceOrderLength(model), constant(0, INT32_MAX))));
  const Flow last = findSources(everything, uses.certainWrites, uses.possibleWrites, order | atEnd);
  result.surelyLast = isl_union_flow_get_must_dependence(last);
  result.maybeLast = UnionMap(isl_union_flow_get_may_dependence(last)) - result.surelyLast;
  return result;
}

Set instancesIn(const UnionMap& map, const Statement& statement) {
  const UnionSet all = isl_union_map_domain(+map);
  for (const Set& set : setsOf(all)) {
    if (isl_set_get_tuple_name(set) == statement.name) return isl_set_reset_tuple_id(+set);
  }
  return noneOf(statement.domain);
}

using Group = std::vector<Statement*>;

// How many of the loops around all of the group no pair crosses.
int loopsNotCrossed(const Group& group, const UnionMap& pairs) {
  int depth = 0;
  for (;; ++depth) {
    UnionMap counters = noRelations();
    for (const Statement* statement : group) {
      if (statement->depth() <= depth || statement->loops[depth] != group[0]->loops[depth]) return depth;
      counters = counters | unionOf(relation(universe(statement->depth()),
                                             {counter(statement->depth(), depth)}, statement->name));
    }
    const UnionSet members = isl_union_map_domain(+counters);
    const UnionMap inside =
        isl_union_map_intersect_range(isl_union_map_intersect_domain(+pairs, +members), +members);
    if (!isSubset(inside, pairsWithEqual(inside, counters))) return depth;
  }
}

void giveOwnCopies(Model& model, int array, const Group& group, int depth, const UnionMap& last) {
  Array copies = model.arrays[array];
  copies.name = model.names.take(copies.variable->name);
  copies.storage = Array::Storage::temporary;
  copies.privateAxes = depth;
  model.arrays.push_back(copies);
  for (Statement* statement : group) {
    std::vector<Access>& accesses = statement->accesses;
    for (int index = 0, count = static_cast<int>(accesses.size()); index < count; ++index) {
      if (accesses[index].array != array) continue;
      Access store = accesses[index];
      accesses[index].array = static_cast<int>(model.arrays.size()) - 1;
      prependCounters(accesses[index], depth);
      store.where = instancesIn(last, *statement);
      if (!store.writes || isEmpty(store.where)) continue;
      store.nodes.clear();
      store.reads = false;
      store.reduction.clear();
      accesses[index].reduction.clear();  // reordered, the last instance would not have the total
      store.copyOf = index;
      accesses.push_back(std::move(store));
    }
  }
}

Group usersOf(Model& model, int array) {
  Group users;
  for (Statement& statement : model.statements) {
    if (std::ranges::count(statement.accesses, array, &Access::array) != 0) users.push_back(&statement);
  }
  return users;
}

// Statements that pass values to each other, directly or not.
std::vector<Group> connected(const Group& users, const UnionMap& values) {
  std::map<std::string, int> label;
  for (const Statement* user : users) label.emplace(user->name, static_cast<int>(label.size()));
  for (const Map& pairs : mapsOf(values)) {
    if (holds(isl_map_is_empty(pairs))) continue;
    const int from = label.at(isl_map_get_tuple_name(pairs, isl_dim_in)),
              to = label.at(isl_map_get_tuple_name(pairs, isl_dim_out));
    for (auto& [name, own] : label) own = own == from ? to : own;
  }
  std::vector<Group> groups(users.size());
  for (Statement* user : users) groups[label.at(user->name)].push_back(user);
  std::erase_if(groups, [](const Group& group) { return group.empty(); });
  return groups;
}

void privatiseScalar(Model& model, int array, const Liveness& isReadLater, std::set<std::string>& dead) {
  const Variable* variable = model.arrays[array].variable;
  DataFlow flow = dataFlowOf(model, array, false);
  const bool isLocal = model.source.at.contains(variable->declaredAt);
  const bool isLive = !isLocal && isReadLater(variable, !isEmpty(flow.unwritten));
  const bool isCounter = std::ranges::count(model.loops, variable, &Loop::counter) != 0;
  const Refusal mixedUse{"uses the counter `" + variable->name + "` outside its loop"};
  if (isCounter && (isLive || !isEmpty(flow.unwritten) || !isEmpty(flow.values))) throw Refusal(mixedUse);
  if (isLive) flow = dataFlowOf(model, array, true);
  if (isLocal || isCounter) model.arrays[array].storage = Array::Storage::temporary;

  for (const Group& group : connected(usersOf(model, array), flow.values)) {
    const bool needsVariable = std::ranges::any_of(group, [&](const Statement* statement) {
      return !isEmpty(instancesIn(flow.unwritten | flow.maybeLast, *statement));
    });
    if (needsVariable) continue;
    const Statement& first = *group[0];
    const auto isOtherWrite = [&](const Access& access) { return access.writes && access.array != array; };
    if (group.size() == 1 && std::ranges::none_of(first.accesses, isOtherWrite) &&
        isEmpty(instancesIn(flow.surelyLast, first)))
      dead.insert(first.name);
    // A lone statement at the top gets its own too, since that can be a register.
    const int depth = loopsNotCrossed(group, flow.values);
    if (depth != 0 || group.size() == 1) giveOwnCopies(model, array, group, depth, flow.surelyLast);
  }
}

// Only along loops that carry no value at all, since the copies take memory.
void privatiseArray(Model& model, int array, const std::function<UnionMap()>& allValues) {
  const Group users = usersOf(model, array);
  const auto isPlainWrite = [&](const Statement* statement) {
    int writes = 0;
    for (const Access& access : statement->accesses) {
      if (access.array != array) continue;
      if (access.field != nullptr || (access.writes && (!access.isCertain || ++writes > 1))) return false;
    }
    return true;
  };
  if (users.size() < 2 || loopsNotCrossed(users, noRelations()) == 0 ||
      !std::ranges::all_of(users, isPlainWrite))
    return;
  const UnionMap writes = usesOf(model, array).certainWrites;
  const int unshared = loopsNotCrossed(users, then(writes, reversed(writes)));
  if (unshared == loopsNotCrossed(users, noRelations()) ||
      !isEmpty(dataFlowOf(model, array, false).unwritten))
    return;

  Group inside;
  for (Statement& statement : model.statements) {
    if (statement.depth() != 0 && statement.loops[0] == users[0]->loops[0]) inside.push_back(&statement);
  }
  const UnionMap values = allValues();
  const int depth = std::min(loopsNotCrossed(users, values), loopsNotCrossed(inside, values));
  if (depth > unshared) giveOwnCopies(model, array, users, depth, dataFlowOf(model, array, true).surelyLast);
}

}  // namespace

void privatise(Model& model, const Liveness& isReadLater) {
  const int count = static_cast<int>(model.arrays.size());
  std::set<std::string> dead;
  for (int array = 0; array < count; ++array) {
    if (model.arrays[array].variable->type.isNumber()) privatiseScalar(model, array, isReadLater, dead);
  }
  std::erase_if(model.statements, [&](const Statement& statement) {
    return dead.contains(statement.name) || std::ranges::none_of(statement.accesses, &Access::writes);
  });

  UnionMap values;
  const auto allValues = [&] {
    if (values.exists()) return values;
    values = noRelations();
    for (int array = 0; array < std::ssize(model.arrays); ++array) {
      if (model.arrays[array].isWritten) values = values | dataFlowOf(model, array, false).values;
    }
    return values;
  };
  for (int array = 0; array < count; ++array) {
    const Array& candidate = model.arrays[array];
    if (candidate.isWritten && candidate.storage == Array::Storage::program && candidate.rank() != 0)
      privatiseArray(model, array, allValues);
  }
}

}  // namespace adsm::map
