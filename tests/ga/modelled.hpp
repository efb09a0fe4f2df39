// A global array of a random distribution, beside a model of it that every rank holds whole.
#pragma once

#include <algorithm>
#include <complex>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "tests/ga/support.hpp"

namespace adsm::test {

using Number = std::complex<double>;
using Numbers = std::vector<Number>;
using Ints = std::vector<int>;

inline std::mt19937 sameOnAllRanks;  // NOLINT(bugprone-random-generator-seed)
inline bool isPortable = false;      // only what Debian's library can do

inline int between(int least, int most) {
  return least + static_cast<int>(sameOnAllRanks() % (most - least + 1));
}

inline int product(const Ints& values) {
  return std::reduce(values.begin(), values.end(), 1, std::multiplies());
}

inline bool isComplex(int type) {
  return type == C_SCPL || type == C_DCPL;
}

// Small whole numbers, so that every type's arithmetic is exact. None is zero.
inline Numbers randomNumbers(int type, int count) {
  Numbers numbers(count);
  for (Number& number : numbers) {
    const int size = between(1, 9), sign = between(0, 1) * 2 - 1;
    number = Number(size * sign, isComplex(type) ? between(-3, 3) : 0);
  }
  return numbers;
}

// Numbers in the layout of an element type.
class Raw {
 public:
  Raw(int type, const Numbers& numbers)
      : type_(type), bytes_(std::max<std::size_t>(numbers.size(), 1) * bytesOf(type)) {
    for (std::size_t index = 0; index < numbers.size(); ++index) set(index, numbers[index]);
  }
  static int bytesOf(int type) { return type == C_INT || type == C_FLOAT ? 4 : type == C_DCPL ? 16 : 8; }
  static Number at(int type, const void* data, long index) {
    if (type == C_INT) return static_cast<const int*>(data)[index];
    if (type == C_LONG) return static_cast<double>(static_cast<const long*>(data)[index]);
    if (type == C_FLOAT) return static_cast<const float*>(data)[index];
    if (type == C_DBL) return static_cast<const double*>(data)[index];
    return type == C_SCPL ? Number(static_cast<const std::complex<float>*>(data)[index])
                          : static_cast<const Number*>(data)[index];
  }
  void* data() { return bytes_.data(); }
  Number operator[](long index) const { return at(type_, bytes_.data(), index); }

 private:
  void set(std::size_t index, Number number) {
    if (type_ == C_INT) static_cast<int*>(data())[index] = static_cast<int>(number.real());
    if (type_ == C_LONG) static_cast<long*>(data())[index] = static_cast<long>(number.real());
    if (type_ == C_FLOAT) static_cast<float*>(data())[index] = static_cast<float>(number.real());
    if (type_ == C_DBL) static_cast<double*>(data())[index] = number.real();
    if (type_ == C_SCPL) static_cast<std::complex<float>*>(data())[index] = std::complex<float>(number);
    if (type_ == C_DCPL) static_cast<Number*>(data())[index] = number;
  }

  int type_;
  std::vector<char> bytes_;
};

struct Patch {
  Ints lo, hi;

  Ints counts() const {
    Ints counts(lo.size());
    for (std::size_t axis = 0; axis < lo.size(); ++axis) counts[axis] = hi[axis] + 1 - lo[axis];
    return counts;
  }

  // Where its elements are, in C's order, in an array of these extents, around whose edges it wraps.
  Ints places(const Ints& extents, const Ints& skip = Ints(GA_MAX_DIM, 1)) const {
    Ints all{0};
    for (std::size_t axis = 0; axis < lo.size(); ++axis) {
      Ints longer;
      for (const int place : all) {
        for (int index = lo[axis]; index <= hi[axis]; index += skip[axis])
          longer.push_back(place * extents[axis] + (index + 2 * extents[axis]) % extents[axis]);
      }
      all = longer;
    }
    return all;
  }
};

inline Patch patchOf(const Ints& counts) {
  Patch patch{Ints(counts.size()), counts};
  for (int& last : patch.hi) --last;
  return patch;
}

enum class Layout : std::uint8_t {
  even,
  chunked,
  irregular,
  ghosts,
  restricted,
  roundRobin,
  scalapack,
  tiled
};

struct Modelled {
  Modelled(int type, const Ints& extents, Layout layout)
      : type(type),
        dims(extents),
        width(extents.size()),
        layout(layout),
        values(randomNumbers(type, product(dims))) {
    GA_Set_data(handle, ndim(), dims.data(), type);
    GA_Set_array_name(handle, text("modelled"));
    if (GA_Nodeid() == 0)
      std::printf("%s: type %d, %d dimensions, layout %d\n", currentStep, type, ndim(),
                  static_cast<int>(layout));
    std::fflush(stdout);
    distribute();
    REQUIRE(GA_Allocate(handle));
    load();
  }
  ~Modelled() { GA_Destroy(handle); }
  Modelled(const Modelled&) = delete;
  Modelled& operator=(const Modelled&) = delete;

  int ndim() const { return static_cast<int>(dims.size()); }
  bool isCyclic() const { return layout >= Layout::roundRobin; }

  // All ranks together, in factors that no extent of `limits` is below.
  static Ints rankGrid(const Ints& limits) {
    Ints grid(limits.size(), 1);
    for (int rest = GA_Nnodes(), factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor) {
        const int axis = between(0, static_cast<int>(limits.size()) - 1);
        if (grid[axis] * factor <= limits[axis]) grid[axis] *= factor;
      }
    }
    return grid;
  }

  void distribute() {
    Ints sizes, map;
    for (const int extent : dims) {
      sizes.push_back(between(1, (extent + 1) / 2));
      // Debian's library misplaces elements if the last block is a short one.
      while (isPortable && isCyclic() && extent % sizes.back() != 0) --sizes.back();
    }
    Ints grid = rankGrid(isCyclic() ? Ints(dims.size(), GA_Nnodes()) : dims);
    for (int axis = 0; axis < ndim(); ++axis) {
      for (int block = 0; block < grid[axis] && !isCyclic(); ++block)
        map.push_back(block == 0 ? 0 : between(map.back() + 1, dims[axis] - grid[axis] + block));
      // Debian's library fills ghost cells from the nearest patch alone.
      if (layout == Layout::ghosts)
        width[axis] = between(isPortable ? 1 : 0, isPortable || ndim() > 3 ? 1 : std::min(dims[axis], 3));
    }
    Ints lastRank{GA_Nnodes() - 1};
    if (layout == Layout::chunked) GA_Set_chunk(handle, sizes.data());
    if (layout == Layout::irregular) GA_Set_irreg_distr(handle, map.data(), grid.data());
    if (layout == Layout::ghosts) GA_Set_ghosts(handle, width.data());
    if (layout == Layout::restricted) GA_Set_restricted(handle, lastRank.data(), 1);
    if (layout == Layout::roundRobin) GA_Set_block_cyclic(handle, sizes.data());
    if (layout == Layout::scalapack) GA_Set_block_cyclic_proc_grid(handle, sizes.data(), grid.data());
    if (layout == Layout::tiled) GA_Set_tiled_proc_grid(handle, sizes.data(), grid.data());
  }

  // Afterwards each rank's part is on the host, on its GPUs, or half and half.
  void load() {
    Patch all = patchOf(dims);
    if (between(0, GA_Nnodes() - 1) == GA_Nodeid())
      NGA_Put(handle, all.lo.data(), all.hi.data(), Raw(type, values).data(), dims.data() + 1);
    GA_Sync();
    const int halves = (between(0, 8) >> GA_Nodeid() % 2) % 3;
    void* memory = nullptr;
    int length = 0;
    if (!isPortable || !isCyclic() || GA_Total_blocks(handle) >= GA_Nnodes())
      NGA_Access_block_segment(handle, GA_Nodeid(), static_cast<void*>(&memory), &length);
    sendToDevices(memory, long{length} * halves / 2 * Raw::bytesOf(type));
    GA_Sync();
  }

  void verify() {
    GA_Sync();
    Patch all = patchOf(dims);
    Raw found(type, Numbers(values.size()));
    NGA_Get(handle, all.lo.data(), all.hi.data(), found.data(), dims.data() + 1);
    for (std::size_t place = 0; place < values.size(); ++place)
      REQUIRE(std::abs(found[place] - values[place]) < 1e-5);
    GA_Sync();
  }

  Patch randomPatch(const Ints& counts) const {
    Patch patch = patchOf(counts);
    for (int axis = 0; axis < ndim(); ++axis)
      patch.hi[axis] += patch.lo[axis] = between(0, dims[axis] - counts[axis]);
    return patch;
  }
  Patch randomPatch() const {
    Ints counts;
    for (const int extent : dims) counts.push_back(between(1, extent));
    return randomPatch(counts);
  }

  Numbers valuesOf(const Patch& patch) const {
    Numbers found;
    for (const int place : patch.places(dims)) found.push_back(values[place]);
    return found;
  }

  // Sets the patch's n'th element to change(its value, n).
  void update(const Ints& places, const std::function<Number(Number, int)>& change) {
    for (int index = 0; index < std::ssize(places); ++index)
      values[places[index]] = change(values[places[index]], index);
  }

  int handle = GA_Create_handle();
  int type;
  Ints dims, width;
  Layout layout;
  Numbers values;
};

}  // namespace adsm::test
