#include "tests/analysis/harness.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <sstream>

namespace adsm::analysis {
namespace {

void addRuns(Runs& runs, const StridedRange& range, std::size_t steps, std::uint64_t start) {
  if (steps == 0) {
    runs.emplace_back(start, start + range.length);
    return;
  }
  const auto [stride, count] = range.steps[steps - 1];
  for (std::uint64_t index = 0; index < count; ++index)
    addRuns(runs, range, steps - 1, start + index * stride);
}

Runs gather(const Footprint& footprint, bool Access::* kind, std::vector<StridedRange> Access::* ranges) {
  std::vector<StridedRange> all;
  for (const Access& access : footprint.accesses) {
    if (access.*kind) all.insert(all.end(), (access.*ranges).begin(), (access.*ranges).end());
  }
  return runsOf(all);
}

}  // namespace

std::string readFile(const std::string& path) {
  const std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

std::ostream& operator<<(std::ostream& stream, const Launch& launch) {
  const auto [a, b, c] = launch.numbers;
  return stream << launch.kernel << "<<<{" << launch.grid.x << ',' << launch.grid.y << ',' << launch.grid.z
                << "}, {" << launch.block.x << ',' << launch.block.y << ',' << launch.block.z << "}>>>(" << a
                << ", " << b << ", " << c << ')';
}

Footprint footprintOf(const ptx::Module& module, const Launch& launch, const Box& box, std::uint64_t out,
                      std::uint64_t in) {
  const Arguments arguments{out, in, launch.numbers};
  const KernelAnalysis analysis(module, module.findFunction(launch.kernel).value());
  // The arena follows the arrays to where a device put them.
  const std::uint64_t begin = std::min({arenaBegin, out, in}), end = std::max({arenaEnd, out + 1, in + 1});
  return analysis.footprint(
      {launch.grid, launch.block, std::as_bytes(std::span(&arguments, 1)), {}, begin, end}, box);
}

Box slab(const Launch& launch, int axis, std::uint32_t begin, std::uint32_t end) {
  Box box{{0, 0, 0}, launch.grid};
  box.begin[axis] = begin;
  box.end[axis] = end;
  return box;
}

Runs united(Runs runs) {
  std::ranges::sort(runs);
  Runs result;
  for (const auto& run : runs) {
    if (!result.empty() && run.first <= result.back().second) {
      result.back().second = std::max(result.back().second, run.second);
    } else {
      result.push_back(run);
    }
  }
  return result;
}

Runs runsOf(const std::vector<StridedRange>& ranges) {
  Runs runs;
  for (const StridedRange& range : ranges) {
    std::uint64_t span = range.length;
    for (const auto& [stride, count] : range.steps) {
      EXPECT_TRUE(count >= 2 && stride > range.length && stride >= span) << "a range's runs overlap";
      span += stride * (count - 1);
    }
    addRuns(runs, range, range.steps.size(), range.start);
  }
  return united(std::move(runs));
}

bool includes(const Runs& outer, const Runs& inner) {
  return std::ranges::all_of(inner, [&](const auto& run) {
    const auto around = std::ranges::lower_bound(outer, run.second, {}, &Runs::value_type::second);
    return around != outer.end() && around->first <= run.first;
  });
}

Runs mayRead(const Footprint& footprint) {
  return gather(footprint, &Access::reads, &Access::may);
}

Runs mayWrite(const Footprint& footprint) {
  return gather(footprint, &Access::writes, &Access::may);
}

Runs mustWrite(const Footprint& footprint) {
  return gather(footprint, &Access::writes, &Access::must);
}

}  // namespace adsm::analysis
