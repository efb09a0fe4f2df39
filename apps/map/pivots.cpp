#include "apps/map/pivots.hpp"

#include <algorithm>

#include "apps/map/schedule.hpp"

namespace adsm::map {
namespace {

constexpr std::size_t mostParts = 9;

void cutAt(const Affine& distance, std::vector<Set>& parts) {
  const int depth = countersOf(parts[0]);
  std::vector<Set> finer;
  for (const Set& part : parts) {
    const std::vector<Set> sides = {part & lessOrEqual(distance, constant(depth, -1)),
                                    part & equal(distance, constant(depth, 0)),
                                    part & lessOrEqual(constant(depth, 1), distance)};
    if (isEmpty(sides[1])) {
      finer.push_back(part);
      continue;
    }
    std::ranges::copy_if(sides, std::back_inserter(finer), [](const Set& side) { return !isEmpty(side); });
  }
  if (finer.size() <= mostParts) parts = std::move(finer);
}

std::vector<Set> partsOf(const Statement& statement) {
  std::vector<Set> parts = {statement.domain};
  for (const Access& write : statement.accesses) {
    for (const Access& read : statement.accesses) {
      if (!write.writes || !read.reads || write.array != read.array || !write.innerCounters.empty() ||
          !read.innerCounters.empty())
        continue;
      for (std::size_t axis = 0; axis < write.subscripts.size(); ++axis) {
        if (counterBehind(read.subscripts[axis]) < counterBehind(write.subscripts[axis]))
          cutAt(write.subscripts[axis] - read.subscripts[axis], parts);
      }
    }
  }
  return parts;
}

}  // namespace

std::vector<Statement> splitAtPivots(const Model& model) {
  std::vector<Statement> all;
  for (const Statement& statement : model.statements) {
    for (const Set& part : partsOf(statement)) {
      Statement& piece = all.emplace_back(statement);
      piece.name += '_' + std::to_string(all.size());
      piece.domain = part;
    }
  }
  return all.size() > model.statements.size() ? all : std::vector<Statement>();
}

}  // namespace adsm::map
