// Scans, packing and counting along one dimension. Each rank takes an even slice of the range, on the host.
#include <numeric>

#include "libadsm/ga/api/calls.hpp"
#include "libadsm/ga/operations.hpp"

namespace adsm::ga {
namespace {

Box rangeOf(const Array& array, long first, long last) {
  const Box range{1, {first}, {last + 1 - first}};
  array.require(range);
  return range;
}

Box ownSlice(const Group& group, const Box& range) {
  const long size = divideUp(range.count[0], group.size());
  return Box{1, {range.first[0] + group.rank * size}, {size}} & range;
}

template <typename Value>
std::vector<Value> read(Array& array, const Box& slice) {
  std::vector<Value> values(slice.count[0]);
  transfer(array, Verb::get, slice, values.data());
  return values;
}

std::vector<bool> readFlags(Array& mask, const Box& slice) {
  return withType(mask.type, [&]<typename Value>(Value zero) {
    std::vector<bool> flags;
    for (const Value value : read<Value>(mask, slice)) flags.push_back(!(value == zero));
    return flags;
  });
}

void enumerate(int handle, long first, long last, const void* start, const void* step) {
  Array& array = arrayOf(handle, 1);
  const Box slice = ownSlice(*array.group, rangeOf(array, first, last));
  const Collective collective(*array.group);
  withType(array.type, [&]<typename Value>(Value) {
    const auto origin = Scalar::at(start, array.type).as<Value>(),
               stride = Scalar::at(step, array.type).as<Value>();
    std::vector<Value> values;
    slice.forEach(
        [&](const Index& index) { values.push_back(origin + fromReal<Value>(index[0] - first) * stride); });
    transfer(array, Verb::put, slice, values.data());
  });
}

enum class Scan : std::uint8_t { copy, inclusive, exclusive };

// Each flag of the mask starts a segment. Before the first, a copy gives zero and a sum changes nothing.
void scan(Scan kind, int fromHandle, int toHandle, int maskHandle, long first, long last) {
  Array &from = arrayOf(fromHandle, 1), &to = arrayOf(toHandle, 1), &mask = arrayOf(maskHandle, 1);
  requireSameType(from, to);
  for (const Array* other : {&to, &mask}) {
    requireSameGroup(from, *other);
    rangeOf(*other, first, last);
  }
  const Group& group = *from.group;
  const Box slice = ownSlice(group, rangeOf(from, first, last));
  const Collective collective(group);
  const std::vector<bool> flags = readFlags(mask, slice);
  withType(from.type, [&]<typename Value>(Value) {
    struct Carry {
      Value value{};
      bool hasStarted = false;
    };
    const auto next = [&](Carry carry, Carry step) {
      return step.hasStarted      ? step
             : kind == Scan::copy ? carry
                                  : Carry{carry.value + step.value, carry.hasStarted};
    };
    const std::vector<Value> values = read<Value>(from, slice);
    std::vector<Value> results = read<Value>(to, slice);
    Carry own, carry;
    for (std::size_t index = 0; index < values.size(); ++index)
      own = next(own, {values[index], flags[index]});
    const std::vector<Carry> all = group.gatherFromAll(own);
    for (int rank = 0; rank < group.rank; ++rank) carry = next(carry, all[rank]);
    for (std::size_t index = 0; index < values.size(); ++index) {
      const Value before = flags[index] ? Value{} : carry.value;
      carry = next(carry, {values[index], flags[index]});
      if (carry.hasStarted || kind == Scan::copy)
        results[index] = kind == Scan::exclusive ? before : carry.value;
    }
    transfer(to, Verb::put, slice, results.data());
  });
}

// Between the flagged elements of `sparse` and the start of `dense`. Returns how many there are.
long compress(bool packs, int sparseHandle, int denseHandle, int maskHandle, long first, long last) {
  Array &sparse = arrayOf(sparseHandle, 1), &dense = arrayOf(denseHandle, 1), &mask = arrayOf(maskHandle, 1);
  requireSameType(sparse, dense);
  requireSameGroup(sparse, mask);
  rangeOf(mask, first, last);
  const Group& group = *sparse.group;
  const Box slice = ownSlice(group, rangeOf(sparse, first, last));
  const Collective collective(group);
  std::vector<long> flagged;
  long position = slice.first[0];
  for (const bool flag : readFlags(mask, slice)) {
    if (flag) flagged.push_back(position);
    ++position;
  }
  const long count = std::ssize(flagged);
  const std::vector<long> counts = group.gatherFromAll(count);
  const Box packed{1, {std::reduce(counts.begin(), counts.begin() + group.rank)}, {count}};
  if (count != 0) dense.require(packed);
  std::vector<std::byte> values(count * sparse.elementBytes);
  const auto indexAt = [&](long element) { return Index{flagged[element]}; };
  if (packs) transferElements(sparse, {Verb::get}, count, indexAt, values.data());
  if (!packs) transfer(dense, Verb::get, packed, values.data());
  group.sync();  // the two may be one array
  if (packs) transfer(dense, Verb::put, packed, values.data());
  if (!packs) transferElements(sparse, {Verb::put}, count, indexAt, values.data());
  return std::reduce(counts.begin(), counts.end());
}

}  // namespace

// clang-format off
ADSM_GA_SIZED(void, GA_Patch_enum, (int g, Int lo, Int hi, const void* start, const void* step), enumerate(g, lo, hi, start, step))
ADSM_GA_SIZED(void, GA_Scan_copy, (int from, int to, int mask, Int lo, Int hi), scan(Scan::copy, from, to, mask, lo, hi))
ADSM_GA_SIZED(void, GA_Scan_add, (int from, int to, int mask, Int lo, Int hi, int exclusive), scan(exclusive != 0 ? Scan::exclusive : Scan::inclusive, from, to, mask, lo, hi))
ADSM_GA_SIZED(void, GA_Pack, (int from, int to, int mask, Int lo, Int hi, Int* count), store(count, {compress(true, from, to, mask, lo, hi)}, 1, "icount"))
ADSM_GA_SIZED(void, GA_Unpack, (int from, int to, int mask, Int lo, Int hi, Int* count), store(count, {compress(false, to, from, mask, lo, hi)}, 1, "icount"))
// clang-format on

}  // namespace adsm::ga
