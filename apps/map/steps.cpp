#include "apps/map/steps.hpp"

#include <numeric>
#include <optional>

namespace adsm::map {
namespace {

using Part = Kernel::Part;

constexpr int mostAxes = 3;
constexpr int largestCoefficient = 8;

UnionSet instancesOf(const Statement& statement) {
  return isl_union_set_from_set(isl_set_set_tuple_name(+statement.domain, statement.name.c_str()));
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
  const Set points = pointsOf(valuesOf(parts, true));
  for (std::size_t axis = 0; axis < parts[0].axes.size(); ++axis) {
    const int position = static_cast<int>(parts[0].host.size() + axis);
    const Set outer = isl_set_coalesce(
        isl_set_project_out(+points, isl_dim_set, position + 1, countersOf(points) - position - 1));
    const Value stride = isl_set_get_stride(outer, position);
    if (holds(isl_val_is_one(stride))) continue;
    for (Part& part : parts)
      part.axes[axis] = isl_pw_aff_floor(isl_pw_aff_scale_down_val(+part.axes[axis], +stride));
  }
  for (Part& part : parts) std::ranges::reverse(part.axes);
}

std::vector<Part> partsIn(const Step& step) {
  std::vector<Part> all = step.parts;
  for (const Step& child : step.children) std::ranges::copy(partsIn(child), std::back_inserter(all));
  return all;
}

// The two kernels as one, if the lighter one's axes can be ordered so that each thread only needs its own
// results.
std::optional<std::vector<Part>> fused(std::vector<Part> one, std::vector<Part> other,
                                       const UnionMap& between) {
  const auto depthOf = [](const std::vector<Part>& parts) {
    return std::ranges::max(parts, {}, [](const Part& part) { return part.statement->depth(); })
        .statement->depth();
  };
  if (depthOf(one) < depthOf(other)) std::swap(one, other);
  std::vector<int> order(one[0].axes.size());
  std::iota(order.begin(), order.end(), 0);
  do {
    std::vector<Part> both = one;
    for (const Part& part : other) {
      Part& moved = both.emplace_back(part);
      for (std::size_t axis = 0; axis < order.size(); ++axis) moved.axes[axis] = part.axes[order[axis]];
    }
    if (isSubset(between, pairsWithEqual(between, valuesOf(both, true)))) return both;
  } while (std::ranges::next_permutation(order).found);
  return std::nullopt;
}

// isl keeps statements of different depths apart, such as a sum and its start. One kernel can hold it in a
// register.
void appendFusing(std::vector<Step>& steps, Step next, const UnionMap& dependences) {
  if (!next.children.empty() && !next.isLoop) {
    for (Step& child : next.children) appendFusing(steps, std::move(child), dependences);
    return;
  }
  UnionSet passed = isl_union_set_empty_ctx(isl());
  for (auto earlier = steps.end(); next.children.empty() && earlier != steps.begin();) {
    --earlier;
    const UnionSet own = instancesOf(partsIn(*earlier));
    const auto to = [&](const UnionSet& later) {
      return UnionMap(
          isl_union_map_intersect_range(isl_union_map_intersect_domain(+dependences, +own), +later));
    };
    std::optional<std::vector<Part>> both;
    if (earlier->children.empty() && earlier->parts[0].axes.size() == next.parts[0].axes.size() &&
        isEmpty(to(passed))) {
      const UnionMap between = to(instancesOf(next.parts));
      const bool areNeighbours = earlier->parts.back().statement->loops == next.parts[0].statement->loops;
      if (next.isSerial() || areNeighbours || !isEmpty(between))
        both = fused(earlier->parts, next.parts, between);
    }
    if (both) {
      next.parts = std::move(*both);
      earlier = steps.erase(earlier);
    } else {
      passed = isl_union_set_union(+passed, +own);
    }
  }
  steps.push_back(std::move(next));
}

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
    if (std::optional<Step> sweeps = asSweeps(parts, own)) return std::move(*sweeps);
    return cut(isl_schedule_get_root(runScheduler(model_, instances, own)), 0, parts, own);
  }

  // Where no dependence leads from a statement back to itself, all its loops are parallel as they are. isl
  // would take seconds to see that of a 3-D stencil.
  std::optional<Step> asSweeps(std::vector<Part> parts, const UnionMap& dependences) const {
    std::set<std::pair<std::string, std::string>> edges;
    for (const Map& pairs : mapsOf(dependences)) {
      if (!holds(isl_map_is_empty(pairs)))
        edges.emplace(isl_map_get_tuple_name(pairs, isl_dim_in), isl_map_get_tuple_name(pairs, isl_dim_out));
    }
    std::vector<Part> ordered;
    while (!parts.empty()) {
      const auto ready = std::ranges::find_if(parts, [&](const Part& part) {
        return std::ranges::none_of(parts, [&](const Part& other) {
          return edges.contains({other.statement->name, part.statement->name});
        });
      });
      if (ready == parts.end()) return std::nullopt;
      ordered.push_back(*ready);
      parts.erase(ready);
    }
    Step sequence;
    for (const Part& part : ordered) {
      std::vector<Part> kernel = {part};
      for (int level = 0; level < part.statement->depth(); ++level) {
        std::vector<Part> wider = kernel;
        wider[0].axes.push_back(counter(part.statement->depth(), level));
        if (addsPoints(kernel, wider)) kernel = std::move(wider);
      }
      arrangeAxes(model_, kernel);
      appendFusing(sequence.children, {kernel}, dependences);
    }
    return sequence.children.size() == 1 ? std::move(sequence.children[0]) : std::move(sequence);
  }

  // A loop around sweeps that are fully parallel cannot be improved on, and isl would search long for a skew.
  // Parallel loops around it, as over a batch, move inside. A short loop in it, as over colours, stays on the
  // host too.
  std::optional<Step> asTimeLoop(std::vector<Part> nest, const UnionMap& all) {
    constexpr long fewSteps = 8;
    const auto depthOf = [](const Part& part) { return part.statement->depth(); };
    const Statement& deepest = *std::ranges::max(nest, {}, depthOf).statement;
    UnionMap dependences = among(all, instancesOf(nest));
    const auto along = [&](std::vector<Part> parts, int level) {
      for (Part& part : parts)
        part.host.push_back(counter(depthOf(part), level) *
                            (part.statement->loops[level]->step > 0 ? 1 : -1));
      return parts;
    };
    std::vector<Part> sweeps = nest;
    std::erase_if(sweeps, [&](const Part& part) { return depthOf(part) < deepest.depth(); });
    const auto isCrossed = [&](const std::vector<Part>& parts, int level) {
      const UnionMap inside = among(dependences, instancesOf(parts));
      return !isSubset(inside, pairsWithEqual(inside, valuesOf(along(parts, level), false)));
    };
    const auto isAroundAll = [&](int level) {
      return level + 1 < deepest.depth() && std::ranges::all_of(nest, [&](const Part& part) {
               return depthOf(part) > level && part.statement->loops[level] == deepest.loops[level];
             });
    };
    int level = 0;
    while (isAroundAll(level) && !isCrossed(nest, level)) ++level;
    if (!isAroundAll(level)) return std::nullopt;
    // A loop that no dependence crosses may come outermost, which saves launches.
    for (int inner = level + 1; inner < deepest.depth(); ++inner) {
      if (!isCrossed(sweeps, inner)) return std::nullopt;
    }
    const auto isParallel = [&](const Part& sweep) {
      return isEmpty(among(dependences, instancesOf(*sweep.statement)));
    };
    for (;; ++level) {
      nest = along(nest, level);
      dependences = pairsWithEqual(dependences, valuesOf(nest, false));
      if (std::ranges::all_of(sweeps, isParallel)) break;
      if (!isAroundAll(level + 1) || !hasFewerThan(deepest.loops[level + 1]->steps, fewSteps))
        return std::nullopt;
    }
    Step step = schedule(nest, dependences);
    if (step.hasLoop() || step.isSerial()) return std::nullopt;
    for (std::size_t loops = nest[0].host.size(); loops != 0; --loops) step = Step{{}, {step}, true};
    return step;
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
      appendFusing(sequence.children, cut(child, 0, own, among(dependences, filter)), dependences);
    }
    return sequence.children.size() == 1 ? std::move(sequence.children[0]) : std::move(sequence);
  }

  const Model& model_;
};

}  // namespace

UnionMap valuesOf(const std::vector<Part>& parts, bool withAxes) {
  UnionMap all = noRelations();
  for (const Part& part : parts) {
    std::vector<Affine> functions = part.host;
    if (withAxes) functions.insert(functions.end(), part.axes.begin(), part.axes.end());
    all = all | unionOf(relation(part.statement->domain, functions, part.statement->name));
  }
  return all;
}

Set pointsOf(const UnionMap& map) {
  return isl_set_coalesce(isl_set_from_union_set(isl_union_map_range(+map)));
}

Step planSteps(const Model& model, const UnionMap& dependences) {
  std::vector<Part> parts;
  parts.reserve(model.statements.size());
  for (const Statement& statement : model.statements) parts.push_back({&statement});
  return TreeCutter(model).plan(parts, dependences);
}

}  // namespace adsm::map
