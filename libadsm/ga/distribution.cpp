#include "libadsm/ga/distribution.hpp"

#include <numeric>
#include <utility>

#include "libadsm/ga/failure.hpp"

namespace adsm::ga {
namespace {

std::vector<long> primeFactors(long number) {
  std::vector<long> factors;
  for (long factor = 2; number > 1; ++factor) {
    for (; number % factor == 0; number /= factor) factors.insert(factors.begin(), factor);
  }
  return factors;  // the largest first
}

// What one side of a grid of ranks holds of an axis that is dealt out in blocks of one size.
long shareOf(const Axis& axis, long position) {
  const long round = axis.blockSize * axis.ranks;
  return axis.extent / round * axis.blockSize +
         std::clamp(axis.extent % round - position * axis.blockSize, 0L, axis.blockSize);
}

}  // namespace

// Programs print and depend on their patches, so these are the cuts that Global Arrays makes: each prime
// factor of the ranks goes to the axis that it divides most evenly, and ties go round from the last axis.
void Distribution::cutEvenly() {
  Index units{}, parts = allOnes;
  for (int axis = 0; axis < dimensions; ++axis) {
    const bool hasChunk = chunk[dimensions - 1] != 0 && chunk[axis] > 1;
    units[axis] = divideUp(axes[axis].extent, hasChunk ? chunk[axis] : 1);
  }
  int favoured = 0;
  for (const long factor : primeFactors(std::ssize(owners))) {
    const auto waste = [&](int axis) {
      const long wanted = parts[axis] * factor;
      return units[axis] < wanted
                 ? 2.0
                 : static_cast<double>(units[axis] % wanted) / static_cast<double>(units[axis]);
    };
    int best = -1;
    for (int turn = 0; turn < dimensions; ++turn) {
      const int axis = dimensions - 1 - (favoured + turn) % dimensions;
      if (best < 0 || waste(axis) < waste(best)) best = axis;
    }
    parts[best] *= factor;
    ++favoured;
  }
  for (int index = 0; index < dimensions; ++index) {
    Axis& axis = axes[index];
    const long unit = std::clamp(chunk[index], 1L, axis.extent),
               largest = divideUp(units[index], parts[index]);
    const long largeParts = divideUp(axis.extent, unit) - (largest - 1) * parts[index];
    for (long start = 0; std::ssize(axis.starts) < parts[index] && start < axis.extent;) {
      const long size = (std::ssize(axis.starts) < largeParts ? largest : largest - 1) * unit;
      axis.starts.push_back(std::exchange(start, start + size));
    }
  }
}

void Distribution::checkAxes() const {
  double bytes = static_cast<double>(elementBytes_);
  for (int index = 0; index < dimensions; ++index) {
    const Axis& axis = axes[index];
    if (axis.ghosts < 0 || axis.ghosts > axis.extent) {
      fail("dimension %d has %ld ghost cells, and may have from 0 to %ld", index, axis.ghosts, axis.extent);
    }
    if (!axis.starts.empty() && (axis.starts.front() != 0 || !std::ranges::is_sorted(axis.starts) ||
                                 axis.starts.back() > axis.extent)) {
      fail("the blocks of dimension %d must start at 0, and go up to at most %ld", index, axis.extent);
    }
    bytes *= static_cast<double>(axis.extent) + 2 * static_cast<double>(axis.ghosts);
  }
  if (bytes > 0x1p62) fail("an array of %g bytes cannot be addressed", bytes);
  if (kind != Kind::regular && hasGhosts()) fail("a block-cyclic array cannot have ghost cells");
}

void Distribution::complete(int ranks, long elementBytes) {
  elementBytes_ = elementBytes;
  checkAxes();
  for (const int owner : owners) {
    if (owner < 0 || owner >= ranks || std::ranges::count(owners, owner) != 1) {
      fail("the array is restricted to rank %d, and the ranks must be different ones from 0 to %d", owner,
           ranks - 1);
    }
  }
  if (owners.empty()) {
    owners.resize(ranks);
    std::iota(owners.begin(), owners.end(), 0);
  }
  if (kind == Kind::regular && axes[0].starts.empty()) cutEvenly();
  whole_ = {dimensions};
  long gridRanks = 1;
  for (int index = 0; index < dimensions; ++index) {
    Axis& axis = axes[index];
    if (kind == Kind::regular) axis.ranks = axis.blocks();
    whole_.count[index] = axis.extent;
    gridRanks *= axis.ranks;
  }
  if (gridRanks > std::ssize(owners) ||
      (kind != Kind::regular && kind != Kind::roundRobin && gridRanks != std::ssize(owners))) {
    fail("the distribution is for %ld ranks, and there are %zu", gridRanks, owners.size());
  }
  if (kind != Kind::roundRobin && kind != Kind::tiled) return;
  offsets_.assign(grid().elements(), 0);
  bytes_.assign(owners.size(), 0);
  long number = 0;
  grid().forEach([&](const Index& coordinates) {
    long& used = bytes_[placeOfBlock(coordinates)];
    offsets_[number++] = used;
    used += block(coordinates).box.elements() * elementBytes;
  });
}

Box Distribution::grid() const {
  Box blocks{dimensions};
  for (int axis = 0; axis < dimensions; ++axis) blocks.count[axis] = axes[axis].blocks();
  return blocks;
}

int Distribution::placeOfBlock(const Index& coordinates) const {
  if (kind == Kind::roundRobin) return static_cast<int>(numberOf(coordinates) % std::ssize(owners));
  long place = 0;
  for (int axis = 0; axis < dimensions; ++axis) {
    place = place * axes[axis].ranks +
            (kind == Kind::regular ? coordinates[axis] : coordinates[axis] % axes[axis].ranks);
  }
  return static_cast<int>(place);
}

Block Distribution::block(const Index& coordinates) const {
  Block found;
  found.box.dimensions = dimensions;
  found.owner = owners[placeOfBlock(coordinates)];
  found.offset = offsets_.empty() ? 0 : offsets_[numberOf(coordinates)];
  long stride = elementBytes_;
  for (int index = dimensions - 1; index >= 0; --index) {
    const Axis& axis = axes[index];
    const long first = found.box.first[index] = axis.startOf(coordinates[index]);
    const long count = found.box.count[index] = axis.startOf(coordinates[index] + 1) - first;
    found.strides[index] = stride;
    if (kind == Kind::scalapack) {
      found.offset += coordinates[index] / axis.ranks * axis.blockSize * stride;
      stride *= shareOf(axis, coordinates[index] % axis.ranks);
    } else {
      found.offset += axis.ghosts * stride;
      stride *= count + 2 * axis.ghosts;
    }
  }
  return found;
}

int Distribution::placeOf(int rank) const {
  const auto found = std::ranges::find(owners, rank);
  return found != owners.end() ? static_cast<int>(found - owners.begin()) : -1;
}

long Distribution::bytesOf(int rank) const {
  long place = placeOf(rank), bytes = elementBytes_;
  if (place < 0) return 0;
  if (!bytes_.empty()) return bytes_[place];
  for (int index = dimensions - 1; index >= 0; place /= axes[index--].ranks) {
    const Axis& axis = axes[index];
    const long position = place % axis.ranks;
    const long count = kind == Kind::scalapack ? shareOf(axis, position)
                                               : axis.startOf(position + 1) - axis.startOf(position);
    bytes *= count == 0 ? 0 : count + 2 * axis.ghosts;
  }
  return place == 0 ? bytes : 0;
}

bool Distribution::hasGhosts() const {
  return std::ranges::any_of(axes, [](const Axis& axis) { return axis.ghosts != 0; });
}

bool Distribution::isLike(const Distribution& other) const {
  const auto same = [](const Axis& a, Axis b) {
    b.ghosts = a.ghosts;
    return a == b;
  };
  return kind == other.kind && owners == other.owners && std::ranges::equal(axes, other.axes, same);
}

}  // namespace adsm::ga
