#include "apps/map/schedule.hpp"

#include <algorithm>

#include "apps/map/dependences.hpp"
#include "apps/map/pivots.hpp"
#include "apps/map/steps.hpp"

namespace adsm::map {
namespace {

using Part = Kernel::Part;

Schedule collect(const Step& step, int depth, std::vector<Kernel>& kernels) {
  if (step.children.empty()) {
    Kernel& kernel = kernels.emplace_back(Kernel{"K" + std::to_string(kernels.size()), step.parts});
    std::ranges::sort(kernel.parts, {},
                      [](const Part& part) { return std::pair(part.statement->position, part.statement); });
    // A launch with no points does nothing, so a simpler set will do.
    const Set launches = isl_set_coalesce(isl_set_remove_divs(+pointsOf(kernel.launchOf())));
    return isl_schedule_from_domain(
        isl_union_set_from_set(isl_set_set_tuple_name(+launches, kernel.name.c_str())));
  }
  const std::size_t first = kernels.size();
  Schedule all;
  for (const Step& child : step.children) {
    const Schedule own = collect(child, depth + (step.isLoop ? 1 : 0), kernels);
    all = all.exists() ? Schedule(isl_schedule_sequence(+all, +own)) : own;
  }
  if (!step.isLoop) return all;
  UnionMap iteration = noRelations();
  for (std::size_t index = first; index < kernels.size(); ++index) {
    const int loops = kernels[index].hostLoops();
    iteration = iteration | unionOf(relation(universe(loops), {counter(loops, depth)}, kernels[index].name));
  }
  const Schedule withLoop =
      isl_schedule_insert_partial_schedule(+all, isl_multi_union_pw_aff_from_union_map(+iteration));
  const ScheduleNode band = isl_schedule_node_child(isl_schedule_get_root(withLoop), 0);
  return isl_schedule_node_get_schedule(
      ScheduleNode(isl_schedule_node_band_member_set_ast_loop_type(+band, 0, isl_ast_loop_atomic)));
}

Mapping mapWith(const Model& model, const std::set<int>& reordered) {
  UnionMap dependences = noRelations();
  for (int array = 0; array < std::ssize(model.arrays); ++array)
    dependences = dependences | dependencesOf(model, array, reordered.contains(array));
  Mapping mapping;
  const Step root = planSteps(model, dependences);
  mapping.launches = collect(root, 0, mapping.kernels);
  return mapping;
}

UnionMap elementsOf(const Model& model, const Kernel& kernel, int array) {
  UnionMap elements = noRelations();
  for (const Part& part : kernel.parts) {
    for (const Access& access : part.statement->accesses) {
      if (access.array == array) elements = elements | unionOf(relationOf(model, *part.statement, access));
    }
  }
  return elements;
}

// False if a kernel's threads share a reordered array in some other way than by accumulating into one
// element.
bool findReductions(const Model& model, const std::set<int>& reordered, Mapping& mapping) {
  for (Kernel& kernel : mapping.kernels) {
    for (const int array : reordered) {
      std::set<std::string> operations;
      for (const Part& part : kernel.parts) {
        if (std::ranges::count(part.statement->accesses, array, &Access::array) != 0)
          operations.insert(reductionOf(*part.statement, array));
      }
      const UnionMap elements = elementsOf(model, kernel, array);
      const UnionMap sharing = pairsWithEqual(then(elements, reversed(elements)), kernel.launchOf());
      if (operations.size() == operations.count("") ||
          isSubset(sharing, pairsWithEqual(sharing, kernel.threadOf())))
        continue;
      if (operations.size() != 1 ||
          !holds(isl_union_map_is_single_valued(then(reversed(kernel.launchOf()), elements))))
        return false;
      kernel.reductions[array] = *operations.begin();
    }
  }
  return true;
}

Mapping mapWithReductions(const Model& model) {
  Mapping strict = mapWith(model, {});
  std::set<int> reordered;
  for (const Kernel& kernel : strict.kernels) {
    for (const Part& part : kernel.parts) {
      if (kernel.axes() != 0 || dimensionsOf(*part.statement) <= kernel.hostLoops()) continue;
      for (const Access& access : part.statement->accesses) {
        if (access.reads && !reductionOf(*part.statement, access.array).empty())
          reordered.insert(access.array);
      }
    }
  }
  if (reordered.empty()) return strict;
  Mapping relaxed = mapWith(model, reordered);
  return findReductions(model, reordered, relaxed) ? relaxed : strict;
}

int mostHostLoops(const Mapping& mapping) {
  return std::ranges::max(mapping.kernels, {}, &Kernel::hostLoops).hostLoops();
}

// One GPU thread is far slower than a CPU, so it may only get a small part of the work.
void requireParallelism(const Model& model, const Mapping& mapping) {
  constexpr int dwarfs = 32;
  std::pair<int, int> parallel{-1, 0};
  for (const Kernel& kernel : mapping.kernels) {
    for (const Part& part : kernel.parts) {
      if (kernel.axes() != 0)
        parallel = std::max(parallel, {dimensionsOf(*part.statement), weightOf(*part.statement)});
    }
  }
  const Statement* obstacle = nullptr;
  for (const Kernel& kernel : mapping.kernels) {
    for (const Part& part : kernel.parts) {
      const Statement& statement = *part.statement;
      const bool isWholeNest = kernel.hostLoops() == 0 && model.source.children.size() > 1;
      if (kernel.axes() != 0 || dimensionsOf(statement) <= kernel.hostLoops()) continue;
      if ((isWholeNest || std::pair(dimensionsOf(statement), dwarfs * weightOf(statement)) > parallel) &&
          (obstacle == nullptr || statement.depth() > obstacle->depth())) {
        obstacle = &statement;
      }
    }
  }
  if (obstacle == nullptr && parallel.first >= 0) return;
  const std::vector<Access>& accesses = (obstacle != nullptr ? *obstacle : model.statements[0]).accesses;
  for (const Access& access : accesses) {
    if (!access.writes || access.nodes.empty() || isEmpty(dependencesOf(model, access.array, false)))
      continue;
    const Array& array = model.arrays[access.array];
    const auto accumulates = [&](const Access& other) {
      return other.array != access.array || other.accumulates;
    };
    if (std::ranges::all_of(accesses, accumulates) && access.reduction.empty() &&
        array.element.kind == Type::Kind::floating)
      refuse(*access.nodes[0], "accumulates into `" + array.variable->hostText +
                                   "` in floating point; -fassociative-math allows another order");
    refuse(*access.nodes[0],
           "has iterations that depend on each other through `" + array.variable->hostText + '`');
  }
  throw Refusal{"has no iterations that can run at once"};
}

// A temporary needs no memory if each element stays within one thread of one launch.
void findThreadVariables(Model& model, const Mapping& mapping) {
  constexpr long mostBytes = 4096;
  for (int index = 0; index < std::ssize(model.arrays); ++index) {
    Array& array = model.arrays[index];
    const Type& type = array.variable->type;
    const bool fits = type.isNumber() || (model.source.at.contains(array.variable->declaredAt) &&
                                          type.bytes <= mostBytes && array.element.isNumber());
    if (array.storage != Array::Storage::temporary || !fits) continue;
    UnionMap owners = noRelations();
    for (const Kernel& kernel : mapping.kernels) {
      for (const Map& threads : mapsOf(then(reversed(elementsOf(model, kernel, index)), kernel.threadOf())))
        owners = owners | unionOf(isl_map_set_tuple_name(+threads, isl_dim_out, kernel.name.c_str()));
    }
    if (holds(isl_union_map_is_single_valued(owners))) array.storage = Array::Storage::thread;
  }
}

// Whether the program has an array that these outer loops all run over.
bool spansAnArray(const Model& model, const Statement& statement, int loops) {
  return std::ranges::any_of(statement.accesses, [&](const Access& access) {
    for (int level = 0; level < loops; ++level) {
      const auto follows = [&](const Affine& subscript) {
        return holds(isl_pw_aff_involves_dims(subscript, isl_dim_in, level, 1));
      };
      if (std::ranges::none_of(access.subscripts, follows)) return false;
    }
    return model.arrays[access.array].storage == Array::Storage::program;
  });
}

// A scalar for each pair of bodies, say, would need far more memory than the program's own arrays. With one
// copy for all iterations of its innermost loop it needs less, and that loop is no longer parallel. False if
// none is so large.
bool shrinkTemporaries(Model& model) {
  bool shrunk = false;
  for (int index = 0; index < std::ssize(model.arrays); ++index) {
    Array& array = model.arrays[index];
    const auto isModest = [&](const Statement& user) {
      return std::ranges::count(user.accesses, index, &Access::array) != 0 &&
             spansAnArray(model, user, array.privateAxes);
    };
    if (array.storage != Array::Storage::temporary || !array.strides.empty() || array.privateAxes < 2 ||
        std::ranges::any_of(model.statements, isModest))
      continue;
    shrunk = true;
    --array.privateAxes;
    for (Statement& statement : model.statements) {
      for (Access& access : statement.accesses) {
        if (access.array == index) access.subscripts.pop_back();
      }
    }
  }
  for (Array& array : model.arrays) {
    if (shrunk && array.storage == Array::Storage::thread) array.storage = Array::Storage::temporary;
  }
  return shrunk;
}

}  // namespace

UnionMap Kernel::launchOf() const {
  return valuesOf(parts, false);
}

UnionMap Kernel::threadOf() const {
  return valuesOf(parts, true);
}

int counterBehind(const Affine& axis) {
  int index = sizeOf(isl_pw_aff_dim(axis, isl_dim_in)) - 1;
  while (index >= 0 && !holds(isl_pw_aff_involves_dims(axis, isl_dim_in, index, 1))) --index;
  return index;
}

int weightOf(const Statement& statement) {
  constexpr int call = 30, division = 8, loop = 100;
  int weight = 1;
  const auto add = [&](const auto& self, const Node& node) -> void {
    const bool loops = node.kind == Node::Kind::forLoop || node.kind == Node::Kind::whileLoop ||
                       node.kind == Node::Kind::doLoop;
    if (node.kind == Node::Kind::binary || node.kind == Node::Kind::subscript)
      weight += node.text == "/" || node.text == "%" ? division : 1;
    weight += (node.kind == Node::Kind::call ? call : 0) + (loops ? loop : 0);
    if (node.kind == Node::Kind::subscript) return;
    for (const Node& child : node.children) self(self, child);
  };
  for (const Node* node : statement.nodes) add(add, *node);
  return weight;
}

Mapping schedule(Model& model) {
  if (model.statements.empty()) throw Refusal{"has no effect"};
  Mapping mapping = mapWithReductions(model);
  if (std::vector<Statement> other =
          mostHostLoops(mapping) > 1 ? splitAtPivots(model) : std::vector<Statement>();
      !other.empty()) {
    model.statements.swap(other);
    Mapping split = mapWithReductions(model);
    if (mostHostLoops(split) == 1) {
      mapping = std::move(split);
    } else {
      model.statements.swap(other);
    }
  }
  requireParallelism(model, mapping);
  findThreadVariables(model, mapping);
  while (shrinkTemporaries(model)) {
    mapping = mapWithReductions(model);
    requireParallelism(model, mapping);
    findThreadVariables(model, mapping);
  }
  return mapping;
}

}  // namespace adsm::map
