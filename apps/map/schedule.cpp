#include "apps/map/schedule.hpp"

#include <algorithm>
#include <optional>

#include "apps/map/dependences.hpp"
#include "apps/map/pivots.hpp"

namespace adsm::map {
namespace {

using Part = Kernel::Part;

constexpr int mostAxes = 3;
constexpr int largestCoefficient = 8;

UnionSet instancesOf(const Statement& statement) {
  return isl_union_set_from_set(isl_set_set_tuple_name(+statement.domain, statement.name.c_str()));
}

UnionMap valuesOf(const std::vector<Part>& parts, bool withAxes) {
  UnionMap all = noRelations();
  for (const Part& part : parts) {
    std::vector<Affine> functions = part.host;
    if (withAxes) functions.insert(functions.end(), part.axes.begin(), part.axes.end());
    all = all | unionOf(relation(part.statement->domain, functions, part.statement->name));
  }
  return all;
}

Set rangeOf(const UnionMap& map) {
  return isl_set_coalesce(isl_set_from_union_set(isl_union_map_range(+map)));
}

// Neighbours in one loop body are kept close, so that they tend to share a kernel.
UnionMap neighbours(const Model& model) {
  UnionMap pairs = noRelations();
  for (std::size_t index = 1; index < model.statements.size(); ++index) {
    const Statement &one = model.statements[index - 1], &other = model.statements[index];
    if (one.loops != other.loops || one.depth() == 0) continue;
    Map same = isl_set_identity(+(one.domain & other.domain));
    same = isl_map_set_tuple_name(isl_map_set_tuple_name(+same, isl_dim_in, one.name.c_str()), isl_dim_out,
                                  other.name.c_str());
    pairs = pairs | unionOf(same);
  }
  return pairs;
}

UnionSet instancesOf(const std::vector<Part>& parts) {
  UnionSet all = isl_union_set_empty_ctx(isl());
  for (const Part& part : parts) all = isl_union_set_union(+all, +instancesOf(*part.statement));
  return all;
}

UnionMap among(const UnionMap& pairs, const UnionSet& instances) {
  return isl_union_map_intersect_range(isl_union_map_intersect_domain(+pairs, +instances), +instances);
}

Schedule runScheduler(const Model& model, const UnionSet& all, const UnionMap& dependences) {
  isl_options_set_schedule_outer_coincidence(isl(), 1);
  isl_options_set_schedule_maximize_coincidence(isl(), 1);
  isl_options_set_schedule_maximize_band_depth(isl(), 1);
  isl_options_set_schedule_whole_component(isl(), 0);
  isl_options_set_schedule_max_coefficient(isl(), largestCoefficient);

  isl_schedule_constraints* constraints = isl_schedule_constraints_on_domain(+all);
  constraints = isl_schedule_constraints_set_validity(constraints, +dependences);
  constraints = isl_schedule_constraints_set_coincidence(constraints, +dependences);
  constraints =
      isl_schedule_constraints_set_proximity(constraints, +(dependences | among(neighbours(model), all)));
  return isl_schedule_constraints_compute_schedule(constraints);
}

// How much of the memory traffic would be coalesced if this axis were x.
long coalescing(const Model& model, const std::vector<Part>& parts, int axis) {
  long score = 0;
  for (const Part& part : parts) {
    const int along = counterBehind(part.axes[axis]);
    for (const Access& access : part.statement->accesses) {
      const auto uses = [&](const Affine& subscript, int index) {
        return holds(isl_pw_aff_involves_dims(subscript, isl_dim_in, index, 1));
      };
      const auto isUsed = [&](int index) {
        return std::ranges::any_of(access.subscripts, [&](const Affine& one) { return uses(one, index); });
      };
      if (along < 0 || model.arrays[access.array].strides.empty() || !isUsed(along)) continue;
      long weight = access.writes ? 3 : 2;
      for (int index = 0; index < countersOf(access.where); ++index) weight *= isUsed(index) ? 4 : 1;
      const bool strides = std::any_of(access.subscripts.begin(), access.subscripts.end() - 1,
                                       [&](const Affine& one) { return uses(one, along); });
      score += strides ? -weight : weight;
    }
  }
  return score;
}

// x is the axis that coalesces best. Of the others the outermost are kept, and the rest become loops in the
// thread.
void arrangeAxes(const Model& model, std::vector<Part>& parts) {
  const int count = static_cast<int>(parts[0].axes.size());
  if (count == 0) return;
  int best = count - 1;
  for (int axis = count - 2; axis >= 0; --axis)
    best = coalescing(model, parts, axis) > coalescing(model, parts, best) ? axis : best;
  for (Part& part : parts) {
    const Affine x = part.axes[best];
    part.axes.erase(part.axes.begin() + best);
    part.axes.resize(std::min(count, mostAxes) - 1);
    part.axes.push_back(x);
  }
  // Values with gaps between them would leave threads idle.
  const Set points = rangeOf(valuesOf(parts, true));
  for (std::size_t axis = 0; axis < parts[0].axes.size(); ++axis) {
    const Value stride = isl_set_get_stride(points, static_cast<int>(parts[0].host.size() + axis));
    if (holds(isl_val_is_one(stride))) continue;
    for (Part& part : parts)
      part.axes[axis] = isl_pw_aff_floor(isl_pw_aff_scale_down_val(+part.axes[axis], +stride));
  }
  for (Part& part : parts) std::ranges::reverse(part.axes);
}

// A kernel, or host code: a loop around its one child, or a sequence.
struct Step {
  std::vector<Part> parts;
  std::vector<Step> children;
  bool isLoop = false;

  bool isSerial() const { return children.empty() && parts[0].axes.empty(); }
  bool hasLoop() const { return isLoop || std::ranges::any_of(children, &Step::hasLoop); }
};

class TreeCutter {
 public:
  explicit TreeCutter(const Model& model) : model_(model) {}

  // `dependences` are those among the parts that no host loop carries yet, here and below.
  Step plan(const std::vector<Part>& parts, const UnionMap& dependences) {
    std::vector<Step> steps;
    std::vector<Part> waiting;
    const auto scheduleWaiting = [&] {
      if (!waiting.empty()) steps.push_back(schedule(std::exchange(waiting, {}), dependences));
    };
    for (auto first = parts.begin(); first != parts.end();) {
      const auto end = std::find_if(first, parts.end(), [&](const Part& part) {
        return part.statement->position[0] != first->statement->position[0];
      });
      if (std::optional<Step> loop = asTimeLoop({first, end}, dependences)) {
        scheduleWaiting();
        steps.push_back(std::move(*loop));
      } else {
        waiting.insert(waiting.end(), first, end);
      }
      first = end;
    }
    scheduleWaiting();
    return {{}, std::move(steps)};
  }

 private:
  Step schedule(const std::vector<Part>& parts, const UnionMap& dependences) {
    const UnionSet instances = instancesOf(parts);
    const UnionMap own = among(dependences, instances);
    return cut(isl_schedule_get_root(runScheduler(model_, instances, own)), 0, parts, own);
  }

  // A loop around sweeps that are fully parallel cannot be improved on, and isl would search long for a skew.
  std::optional<Step> asTimeLoop(std::vector<Part> nest, const UnionMap& all) {
    const auto depthOf = [](const Part& part) { return part.statement->depth(); };
    const int deepest = depthOf(std::ranges::max(nest, {}, depthOf));
    if (deepest < 2) return std::nullopt;
    const UnionMap dependences = among(all, instancesOf(nest));
    const auto alongLevel = [&](std::vector<Part> parts, int level) {
      std::erase_if(parts, [&](const Part& part) { return depthOf(part) < (level == 0 ? 0 : deepest); });
      for (Part& part : parts)
        part.host.push_back(counter(depthOf(part), level) *
                            (part.statement->loops[level]->step > 0 ? 1 : -1));
      return parts;
    };
    // A loop that no dependence crosses may come outermost, which saves launches.
    for (int level = 0; level < deepest; ++level) {
      const std::vector<Part> parts = alongLevel(nest, level);
      const UnionMap inside = among(dependences, instancesOf(parts));
      if (isSubset(inside, pairsWithEqual(inside, valuesOf(parts, false)))) return std::nullopt;
    }
    nest = alongLevel(nest, 0);
    const UnionMap inside = pairsWithEqual(dependences, valuesOf(nest, false));
    for (const Part& part : nest) {
      if (depthOf(part) == deepest && !isEmpty(among(inside, instancesOf(*part.statement))))
        return std::nullopt;
    }
    Step body = schedule(nest, inside);
    if (body.hasLoop() || body.isSerial()) return std::nullopt;
    return Step{{}, {std::move(body)}, true};
  }

  Step cut(const ScheduleNode& node, int member, const std::vector<Part>& parts,
           const UnionMap& dependences) {
    const isl_schedule_node_type type = isl_schedule_node_get_type(node);
    if (type == isl_schedule_node_leaf) return {parts};
    if (type == isl_schedule_node_sequence || type == isl_schedule_node_set)
      return cutSequence(node, parts, dependences);
    if (type != isl_schedule_node_band || member == sizeOf(isl_schedule_node_band_n_member(node)))
      return cut(isl_schedule_node_get_child(node, 0), 0, parts, dependences);

    std::vector<Part> inside = withParallelAxes(node, member, parts, dependences);
    if (!inside[0].axes.empty()) {
      arrangeAxes(model_, inside);
      return {inside};
    }
    for (Part& part : inside) part.host.push_back(memberFor(node, member, *part.statement));
    if (parts.size() == 1 && !addsPoints(parts, inside)) return cut(node, member + 1, parts, dependences);
    Step body = cut(node, member + 1, inside, pairsWithEqual(dependences, valuesOf(inside, false)));
    return body.isSerial() ? Step{parts} : Step{{}, {std::move(body)}, true};
  }

  static Affine memberFor(const ScheduleNode& band, int member, const Statement& statement) {
    const Band members = isl_schedule_node_band_get_partial_schedule(band);
    const UnionAffine all = isl_multi_union_pw_aff_get_at(members, member);
    const Space instances =
        isl_set_get_space(Set(isl_set_set_tuple_name(+universe(statement.depth()), statement.name.c_str())));
    const Affine own = isl_union_pw_aff_extract_pw_aff(
        all, isl_space_add_dims(
                 isl_space_from_domain(isl_space_align_params(+instances, isl_union_pw_aff_get_space(all))),
                 isl_dim_out, 1));
    return isl_pw_aff_reset_tuple_id(+own, isl_dim_in);
  }

  // Whether some statement takes several values of the last function for one value of the others.
  static bool addsPoints(const std::vector<Part>& before, const std::vector<Part>& after) {
    for (std::size_t index = 0; index < before.size(); ++index) {
      const UnionMap refinement =
          then(reversed(valuesOf({before[index]}, true)), valuesOf({after[index]}, true));
      if (!holds(isl_union_map_is_single_valued(refinement))) return true;
    }
    return false;
  }

  static std::vector<Part> withParallelAxes(ScheduleNode node, int first, std::vector<Part> parts,
                                            const UnionMap& dependences) {
    for (; isl_schedule_node_get_type(node) == isl_schedule_node_band;
         node = isl_schedule_node_get_child(node, 0), first = 0) {
      for (int member = first; member < sizeOf(isl_schedule_node_band_n_member(node)); ++member) {
        std::vector<Part> wider = parts;
        for (Part& part : wider) part.axes.push_back(memberFor(node, member, *part.statement));
        if (isSubset(dependences, pairsWithEqual(dependences, valuesOf(wider, true))) &&
            addsPoints(parts, wider))
          parts = std::move(wider);
      }
    }
    return parts;
  }

  Step cutSequence(const ScheduleNode& node, const std::vector<Part>& parts, const UnionMap& dependences) {
    Step sequence;
    for (int index = 0; index < sizeOf(isl_schedule_node_n_children(node)); ++index) {
      const ScheduleNode child = isl_schedule_node_get_child(node, index);
      const UnionSet filter = isl_schedule_node_filter_get_filter(child);
      std::vector<Part> own = parts;
      std::erase_if(own, [&](const Part& part) {
        return holds(isl_union_set_is_disjoint(filter, instancesOf(*part.statement)));
      });
      if (own.empty()) continue;
      Step step = cut(child, 0, own, among(dependences, filter));
      if (step.isSerial() && !sequence.children.empty() && sequence.children.back().isSerial()) {
        std::ranges::copy(own, std::back_inserter(sequence.children.back().parts));
      } else {
        sequence.children.push_back(std::move(step));
      }
    }
    return sequence.children.size() == 1 ? std::move(sequence.children[0]) : std::move(sequence);
  }

  const Model& model_;
};

Schedule collect(const Step& step, int depth, std::vector<Kernel>& kernels) {
  if (step.children.empty()) {
    Kernel& kernel = kernels.emplace_back(Kernel{"K" + std::to_string(kernels.size()), step.parts});
    std::ranges::sort(kernel.parts, {},
                      [](const Part& part) { return std::pair(part.statement->position, part.statement); });
    // A launch with no points does nothing, so a simpler set will do.
    const Set launches = isl_set_coalesce(isl_set_remove_divs(+rangeOf(kernel.launchOf())));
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
  std::vector<Part> parts;
  for (const Statement& statement : model.statements) parts.push_back({&statement});
  Mapping mapping;
  const Step root = TreeCutter(model).plan(parts, dependences);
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
  return mapping;
}

}  // namespace adsm::map
