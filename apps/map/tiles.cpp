#include "apps/map/tiles.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "apps/map/tile_plan.hpp"

namespace adsm::map {
namespace {

constexpr long sharedBytes = 48 << 10;

struct Shape {
  std::array<int, 2> threads, results;  // along x and y; a thread's results are `threads` apart
  int chunk = 0;                        // of the loop
  bool hasHelpers = false;              // the threads with y > 0 only load
};

long bytesOf(const Cached& tile, const Shape& shape) {
  const int width = tile.axis < 0 ? 1 : shape.threads[tile.axis] * shape.results[tile.axis] + 1;
  return tile.accesses[0]->nodes[0]->type.bytes * shape.chunk * width;
}

long bytesOf(const std::vector<Phase>& phases, const Shape& shape) {
  long bytes = 0;
  for (const Phase& phase : phases) {
    for (const Cached& tile : phase.tiles) bytes += bytesOf(tile, shape) + static_cast<long>(sizeof(double));
  }
  return bytes;
}

Shape chooseShape(const ThreadCode& thread, const std::vector<Phase>& phases) {
  constexpr int heavy = 60, mostRegisters = 3;
  bool followsAxis = false, isHeavy = false;
  for (const Phase& phase : phases) {
    int weight = 0;
    for (const Kernel::Part* part : phase.parts) weight += weightOf(*part->statement);
    isHeavy = isHeavy || (phase.loop != nullptr && weight > heavy) || phase.registers.size() > mostRegisters;
    for (const Cached& tile : phase.tiles) followsAxis = followsAxis || tile.axis >= 0;
  }
  // 4 x 4 results take 8 values from shared memory for 16 uses.
  const Shape large{{16, 16}, {4, 4}, 16}, small{{16, 16}, {2, 2}, 16};
  const Shape longRows{{32, 4}, {1, 1}, 64, true}, shortRows{{32, 4}, {1, 1}, 32, true};
  if (thread.kernel.axes() > 1) return isHeavy || bytesOf(phases, large) > sharedBytes ? small : large;
  if (!followsAxis) return {{64, 1}, {1, 1}, 64};
  return bytesOf(phases, longRows) > sharedBytes ? shortRows : longRows;
}

class TileWriter {
 public:
  TileWriter(ThreadCode& thread, const Shape& shape)
      : thread_(thread),
        shape_(shape),
        axes_(std::min(thread.kernel.axes(), 2)),
        hasSeveral_(shape.results[0] > 1) {
    for (int axis = 0; axis < axes_; ++axis) {
      cornerIds_.push_back("corner" + thread.axisIds[axis]);
      thread.renaming[cornerIds_[axis]] = thread.names.take("tile_" + thread.axisName(axis));
      results_[axis] = thread.names.take(axis == 0 ? "column" : "row");
    }
    if (hasSeveral_) thread.resultIndex = fmt::format("[{}][{}]", results_[1], results_[0]);
  }

  int points(int axis) const { return axis < axes_ ? shape_.threads[axis] * shape_.results[axis] : 1; }

  Code write(const std::vector<Phase>& phases) {
    for (int axis = 0; axis < thread_.kernel.axes(); ++axis) {
      code_.line(fmt::format("const long {} = {} + blockIdx.{} * {}L;",
                             axis < axes_ ? corner(axis) : thread_.axisName(axis), thread_.firstName(axis),
                             "xyz"[axis], points(axis)));
    }
    thread_.declareVariables(extents(), code_);
    for (const Phase& phase : phases) {
      if (phase.tiles.empty()) {
        forEachResult([&] { thread_.printLoops(phase.parts, code_); });
      } else {
        writeLoop(phase);
      }
    }
    return code_;
  }

 private:
  std::string corner(int axis) const { return thread_.renaming.at(cornerIds_[axis]); }
  std::string extents() const {
    return hasSeveral_ ? fmt::format("[{}][{}]", shape_.results[1], shape_.results[0]) : "";
  }
  std::string placeInTile(int axis) const {
    return fmt::format("threadIdx.{}{}", "xy"[axis],
                       hasSeveral_ ? fmt::format(" + {} * {}", shape_.threads[axis], results_[axis]) : "");
  }
  std::string condition(const Set& set) const {
    return textOf(parametersOf(set), thread_.known, thread_.renaming);
  }

  void openCount(const std::string& name, int count, const char* pragma = "#pragma unroll") {
    code_.line(pragma);
    code_.open(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", name, count));
  }

  template <typename Body>
  void forEachResult(const Body& body) {
    if (!hasSeveral_) code_.open(shape_.hasHelpers ? "if (threadIdx.y == 0)" : "");
    for (int axis = axes_ - 1; axis >= 0; --axis) {
      if (hasSeveral_) openCount(results_[axis], shape_.results[axis]);
      code_.line(
          fmt::format("const long {} = {} + {};", thread_.axisName(axis), corner(axis), placeInTile(axis)));
    }
    body();
    for (int level = 0; level < (hasSeveral_ ? 2 : 1); ++level) code_.close();
  }

  std::string elementOf(const Cached& cached) const {
    return thread_.element(*cached.accesses[0], thread_.coordinatesOf(cached.elements));
  }

  std::string declare(const Cached& cached, const char* storage, const std::string& suffix,
                      const std::string& extents) {
    const Access& access = *cached.accesses[0];
    const Array& array = thread_.model.arrays[access.array];
    const std::string name = thread_.names.take(array.name + suffix);
    code_.line(fmt::format("{}{} {}{};", storage,
                           (access.field != nullptr ? access.field->type : array.element).spelling(), name,
                           extents));
    return name;
  }

  // The corners of the thread blocks that have such a point, or such a step too.
  Set cornersWith(Set points, bool ofChunks) const {
    const auto cover = [&](const std::string& id, const std::string& first, int size) {
      points = withoutParameter(
          points & parametersOf(between(parameter(0, id) - parameter(0, first), 0, size - 1)), id);
    };
    for (int axis = 0; axis < axes_; ++axis)
      cover(thread_.axisIds[axis], cornerIds_[axis], this->points(axis));
    if (ofChunks) cover(stepId, chunkId, shape_.chunk);
    return points;
  }

  void writeLoop(const Phase& phase) {
    const std::string counter = thread_.renaming[stepId] = thread_.names.take(phase.loop->counter->name);
    const std::string chunk = thread_.renaming[chunkId] = thread_.names.take("chunk_" + counter);
    step_ = thread_.names.take("step");
    std::vector<std::string> tiles, registers;
    for (const Cached& tile : phase.tiles) {
      // One more column, so that a column's elements are in different banks.
      tiles.push_back(declare(tile, "__shared__ ", "_tile",
                              fmt::format("[{}]{}", shape_.chunk,
                                          tile.axis < 0 ? "" : fmt::format("[{}]", points(tile.axis) + 1))));
      for (const Access* access : tile.accesses)
        thread_.replaced[access] = fmt::format("{}[{}]{}", tiles.back(), step_,
                                               tile.axis < 0 ? "" : '[' + placeInTile(tile.axis) + ']');
    }
    for (const Cached& cached : phase.registers) {
      registers.push_back(declare(cached, "", "_value", extents()) + thread_.resultIndex);
      for (const Access* access : cached.accesses) thread_.replaced[access] = registers.back();
      forEachResult([&] {
        code_.line(fmt::format("{} = {} ? {} : 0;", registers.back(), asFactor(condition(cached.elements)),
                               elementOf(cached)));
      });
    }

    Set some = parametersOf(phase.instances[0]), all = some;
    for (const Set& instances : phase.instances) {
      some = some | parametersOf(instances);
      all = all & parametersOf(instances);
    }
    const Set steps = unbind(cornersWith(some, false), {stepId});
    const auto bound = [&](isl_pw_aff* function) {
      return textOf(Affine(function), parametersOf(steps) & thread_.known, thread_.renaming);
    };
    code_.open(fmt::format("if ({})", condition(steps)));
    code_.open(fmt::format("for (long {0} = {1}; {0} <= {2}; {0} += {3})", chunk,
                           bound(isl_set_dim_min(+steps, 0)), asFactor(bound(isl_set_dim_max(+steps, 0))),
                           shape_.chunk));
    for (std::size_t index = 0; index < tiles.size(); ++index) load(phase.tiles[index], tiles[index]);
    code_.line("__syncthreads();");
    code_.open(
        fmt::format("if ({})", condition(isl_set_complement(+cornersWith(isl_set_complement(+all), true)))));
    compute(phase, false);
    code_.reopen("else");
    compute(phase, true);
    code_.close();
    code_.line("__syncthreads();");
    code_.close();
    code_.close();

    for (std::size_t index = 0; index < registers.size(); ++index) {
      const Cached& cached = phase.registers[index];
      forEachResult([&] {
        code_.line(
            fmt::format("if ({}) {} = {};", condition(cached.stored), elementOf(cached), registers[index]));
      });
    }
    thread_.replaced.clear();
  }

  // Neighbours along x load neighbours in memory.
  void load(const Cached& tile, const std::string& name) {
    Names names = thread_.names;
    int opened = 0;
    const auto spread = [&](int count, int axis, const std::string& id, const std::string& first) {
      std::string place = fmt::format("threadIdx.{}", "xy"[axis]);
      if (count > shape_.threads[axis]) {
        const std::string turn = names.take("turn");
        openCount(turn, count / shape_.threads[axis]);
        place += fmt::format(" + {} * {}", shape_.threads[axis], turn);
        ++opened;
      }
      code_.line(fmt::format("const long {} = {} + {};", thread_.renaming.at(id), first, place));
      return '[' + place + ']';
    };
    code_.open(tile.axis < 0 ? "if (threadIdx.y == 0)" : "");
    std::string target =
        name + spread(shape_.chunk, tile.isContiguousInLoop ? 0 : 1, stepId, thread_.renaming.at(chunkId));
    if (tile.axis >= 0)
      target += spread(points(tile.axis), tile.isContiguousInLoop ? 1 : 0, thread_.axisIds[tile.axis],
                       corner(tile.axis));
    code_.line(fmt::format("{} = {} ? {} : 0;", target, asFactor(condition(tile.elements)), elementOf(tile)));
    for (int level = 0; level <= opened; ++level) code_.close();
  }

  void compute(const Phase& phase, bool atEdge) {
    openCount(step_, shape_.chunk,
              atEdge        ? "#pragma unroll 1"
              : hasSeveral_ ? "#pragma unroll 4"
                            : "#pragma unroll 8");
    code_.line(fmt::format("const long {} = {} + {};", thread_.renaming.at(stepId),
                           thread_.renaming.at(chunkId), step_));
    forEachResult([&] {
      for (std::size_t index = 0; index < phase.parts.size(); ++index) {
        if (atEdge) code_.open(fmt::format("if ({})", condition(phase.instances[index])));
        thread_.printInstance(*phase.parts[index]->statement, thread_.coordinatesOf(phase.instances[index]),
                              code_);
        if (atEdge) code_.close();
      }
    });
    code_.close();
  }

  static constexpr const char* chunkId = "#chunk";

  ThreadCode& thread_;
  Shape shape_;
  int axes_;
  bool hasSeveral_;  // results in each thread
  std::vector<std::string> cornerIds_;
  std::array<std::string, 2> results_;
  std::string step_;
  Code code_;
};

}  // namespace

std::vector<TiledBody> writeTiled(const ThreadCode& thread) {
  std::vector<Phase> phases = planTiles(thread);
  if (phases.empty()) return {};
  std::vector<Shape> shapes = {chooseShape(thread, phases)};
  while (bytesOf(phases, shapes[0]) > sharedBytes)
    std::ranges::max_element(phases, {}, [](const Phase& phase) {
      return phase.tiles.size();
    })->tiles.pop_back();
  if (shapes[0].results[0] > 1) shapes.push_back({shapes[0].threads, {1, 1}, shapes[0].chunk});

  std::vector<TiledBody> bodies;
  for (const Shape& shape : shapes) {
    ThreadCode own = thread;
    TileWriter writer(own, shape);
    TiledBody& body = bodies.emplace_back(TiledBody{writer.write(phases),
                                                    {shape.threads[0], shape.threads[1], 1},
                                                    {writer.points(0), writer.points(1), 1}});
    for (const Phase& phase : phases) {
      for (const Cached& tile : phase.tiles)
        body.tiledArrays.insert(thread.model.arrays[tile.accesses[0]->array].variable->hostText);
    }
  }
  return bodies;
}

}  // namespace adsm::map
