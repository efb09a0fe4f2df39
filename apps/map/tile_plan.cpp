#include "apps/map/tile_plan.hpp"

#include <algorithm>

namespace adsm::map {
namespace {

// A loop or an axis that is known to be shorter would leave most of a tile empty.
constexpr long leastExtent = 16;

bool isPoint(const Set& set) {
  return holds(isl_set_is_singleton(set));
}

bool isShort(const Set& values) {
  return hasFewerThan(values, leastExtent);
}

// The loop that the thread runs for this statement, if it runs just one.
int onlyLoop(const Set& instances, const Statement& statement) {
  const int depth = statement.depth();
  for (int level = 0; level < depth; ++level) {
    if (isPoint(isl_set_project_out(+instances, isl_dim_set, level + 1, depth - level - 1))) continue;
    const Loop& loop = *statement.loops[level];
    const bool suits = loop.step == 1 &&
                       !isShort(isl_map_range(+relation(instances, {counter(depth, level)}))) &&
                       isPoint(instances & equal(counter(depth, level), parameter(depth, stepId)));
    return suits ? level : -1;
  }
  return -1;
}

// The order of the text, except where all of a statement comes before all of an earlier one in each thread.
std::vector<const Kernel::Part*> inThreadOrder(const ThreadCode& thread) {
  std::vector<const Kernel::Part*> parts;
  const auto orderOf = [&](const Kernel::Part* part) {
    return relation(thread.instancesOf(*part),
                    sourceOrder(*part->statement, sourceOrderLength(thread.model)));
  };
  const auto everPrecedes = [&](const Kernel::Part* one, const Kernel::Part* other) {
    return !holds(isl_map_is_empty(Map(isl_map_lex_lt_map(+orderOf(one), +orderOf(other)))));
  };
  for (const Kernel::Part& part : thread.kernel.parts) {
    const auto follows = [&](const Kernel::Part* earlier) {
      return !everPrecedes(earlier, &part) && everPrecedes(&part, earlier);
    };
    parts.insert(std::ranges::find_if(parts, follows), &part);
  }
  return parts;
}

// Empty if running the phases one after the other would not be the order of the source.
std::vector<Phase> findPhases(const ThreadCode& thread) {
  std::vector<Phase> phases;
  UnionMap inSource = noRelations(), inPhases = noRelations();
  for (const Kernel::Part* next : inThreadOrder(thread)) {
    const Kernel::Part& part = *next;
    const Statement& statement = *part.statement;
    const int depth = statement.depth();
    const Set instances = thread.instancesOf(part);
    const int level = onlyLoop(instances, statement);
    const Loop* loop = level >= 0 ? statement.loops[level] : nullptr;
    if (phases.empty() || phases.back().loop != loop) phases.push_back({.loop = loop});
    Phase& phase = phases.back();
    phase.parts.push_back(&part);

    std::vector<Affine> order = sourceOrder(statement, sourceOrderLength(thread.model));
    inSource = inSource | unionOf(relation(instances, order, statement.name));
    order.insert(order.begin(), 3, constant(depth, 0));
    order[0] = constant(depth, std::ssize(phases));
    if (loop != nullptr) {
      phase.instances.push_back(instances & equal(counter(depth, level), parameter(depth, stepId)));
      order[1] = counter(depth, level);
      order[2] = constant(depth, std::ssize(phase.parts));
    }
    inPhases = inPhases | unionOf(relation(instances, order, statement.name));
  }

  const bool swaps = !isEmpty(UnionMap(isl_union_map_lex_lt_union_map(+inSource, +inSource)) &
                              isl_union_map_lex_gt_union_map(+inPhases, +inPhases));
  return swaps ? std::vector<Phase>() : phases;
}

struct Use {
  const Access* access;
  Set elements;
};

std::vector<Use> usesIn(const ThreadCode& thread, const Phase& phase) {
  std::vector<Use> uses;
  for (std::size_t index = 0; index < phase.parts.size(); ++index) {
    const Statement& statement = *phase.parts[index]->statement;
    for (const Access& access : statement.accesses) {
      if (thread.model.arrays[access.array].storage != Array::Storage::thread)
        uses.push_back({&access, thread.elementsOf(phase.instances[index], statement, access)});
    }
  }
  std::erase_if(uses, [](const Use& use) { return isEmpty(use.elements); });
  return uses;
}

// An element that the whole loop accumulates into stays in a register, unless the loop also reaches it
// another way.
void findRegisters(const std::vector<Use>& uses, Phase& phase) {
  for (const Use& written : uses) {
    const auto isServed = [&](const Cached& cached) {
      return std::ranges::count(cached.accesses, written.access) != 0;
    };
    Cached cached{.elements = withoutParameter(written.elements, stepId)};
    if (!written.access->writes || !isPoint(cached.elements) ||
        std::ranges::any_of(phase.registers, isServed))
      continue;
    cached.stored = parametersOf(cached.elements);
    const Set own = cached.elements;
    bool isSafe = true;
    for (const Use& other : uses) {
      if (other.access->array != written.access->array) continue;
      const Set elements = withoutParameter(other.elements, stepId);
      if (isEmpty(elements & own)) continue;
      isSafe = isSafe && other.access->isCertain && isSubset(elements, own);
      cached.accesses.push_back(other.access);
    }
    const auto isTaken = [&](const Cached& earlier) {
      return earlier.accesses[0]->array == written.access->array && !isEmpty(earlier.elements & own);
    };
    if (isSafe && std::ranges::none_of(phase.registers, isTaken))
      phase.registers.push_back(std::move(cached));
  }
}

Set forAllThreads(const ThreadCode& thread, Set elements) {
  for (const std::string& id : thread.axisIds) elements = withoutParameter(elements, id);
  return withoutParameter(elements, stepId);
}

bool isWrittenInLaunch(const ThreadCode& thread, const Use& read) {
  const Set elements = forAllThreads(thread, read.elements);
  for (const Kernel::Part& part : thread.kernel.parts) {
    for (const Access& access : part.statement->accesses) {
      if (access.array == read.access->array && access.writes &&
          !isEmpty(elements & forAllThreads(thread, thread.elementsOf(thread.instancesOf(part),
                                                                      *part.statement, access)))) {
        return true;
      }
    }
  }
  return false;
}

// Whether threads or steps never read the same element.
bool hasNoRepeats(const Set& elements, const std::string& axisId) {
  const Map readers = isl_set_unbind_params_insert_domain(
      +elements,
      isl_multi_id_from_id_list(isl_space_set_alloc(isl(), 0, 2),
                                isl_id_list_add(isl_id_list_from_id(+idOf(axisId)), +idOf(stepId))));
  return holds(isl_map_is_injective(readers));
}

void findTiles(const ThreadCode& thread, const std::vector<Use>& uses, Phase& phase) {
  const int axes = std::min(thread.kernel.axes(), 2);
  for (const Use& use : uses) {
    const Access& access = *use.access;
    if (access.writes || !access.isCertain || isPoint(withoutParameter(use.elements, stepId))) continue;
    Cached tile{{&access}, use.elements};
    int followed = 0;
    for (int axis = 0; axis < axes; ++axis) {
      if (const Set shared = withoutParameter(tile.elements, thread.axisIds[axis]); isPoint(shared)) {
        tile.elements = shared;
      } else {
        tile.axis = axis;
        ++followed;
      }
    }
    if (followed > 1 || (axes == 1 && followed == 1 && !hasNoRepeats(tile.elements, thread.axisIds[0])) ||
        isWrittenInLaunch(thread, use))
      continue;
    // Contiguous in the loop: only the last subscript changes along it.
    const int rank = thread.model.arrays[access.array].rank();
    tile.isContiguousInLoop =
        tile.axis < 0 ||
        !isPoint(isl_set_project_out(isl_set_project_out(+withoutParameter(tile.elements, stepId),
                                                         isl_dim_set, rank, countersOf(tile.elements) - rank),
                                     isl_dim_set, 0, rank - 1));
    const auto same = std::ranges::find_if(phase.tiles, [&](const Cached& other) {
      return other.accesses[0]->array == access.array && other.axis == tile.axis &&
             holds(isl_set_is_equal(other.elements, tile.elements));
    });
    if (same != phase.tiles.end()) {
      same->accesses.push_back(&access);
    } else {
      phase.tiles.push_back(std::move(tile));
    }
  }
}

}  // namespace

std::vector<Phase> planTiles(const ThreadCode& thread) {
  const Kernel& kernel = thread.kernel;
  if (kernel.axes() == 0 || !kernel.reductions.empty()) return {};
  for (const Kernel::Part& part : kernel.parts) {
    for (const Access& access : part.statement->accesses) {
      const Array& array = thread.model.arrays[access.array];
      if (array.storage == Array::Storage::thread && !array.strides.empty()) return {};
    }
  }
  const auto hasOneLoop = [&](const Kernel::Part& part) {
    return onlyLoop(thread.instancesOf(part), *part.statement) >= 0;
  };
  if (std::ranges::none_of(kernel.parts, hasOneLoop)) return {};
  std::vector<Phase> phases = findPhases(thread);
  bool gains = false;
  for (Phase& phase : phases) {
    if (phase.loop == nullptr) continue;
    const std::vector<Use> uses = usesIn(thread, phase);
    findRegisters(uses, phase);
    findTiles(thread, uses, phase);
    const auto staysInMemory = [&](const Use& use) {
      return use.access->writes && std::ranges::none_of(phase.registers, [&](const Cached& cached) {
               return std::ranges::count(cached.accesses, use.access);
             });
    };
    // With one axis most threads only help to load, which suits a loop that stores nothing.
    gains =
        gains || (kernel.axes() == 1
                      ? !phase.tiles.empty() && std::ranges::none_of(uses, staysInMemory)
                      : std::ranges::any_of(phase.tiles, [](const Cached& tile) { return tile.axis >= 0; }));
  }
  for (int axis = 0; gains && axis < std::min(kernel.axes(), 2); ++axis) {
    gains = std::ranges::any_of(kernel.parts, [&](const Kernel::Part& part) {
      return !isShort(isl_map_range(+relation(part.statement->domain, {part.axes[axis]})));
    });
  }
  return gains ? phases : std::vector<Phase>();
}

}  // namespace adsm::map
