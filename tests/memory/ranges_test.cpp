// Sets and maps of ranges, against one value for each address.
#include <gtest/gtest.h>

#include <array>
#include <bitset>
#include <random>

#include "libadsm/memory/range_map.hpp"

namespace adsm::memory {
namespace {

constexpr std::size_t addresses = 64;
using Bits = std::bitset<addresses>;

Range anyRange(std::mt19937& random) {
  const std::uint64_t begin = random() % addresses;
  return {begin, std::min<std::uint64_t>(addresses, begin + random() % 12)};
}

Bits bitsOf(std::span<const Range> ranges) {
  Bits bits;
  for (const Range range : ranges) {
    for (std::uint64_t address = range.begin; address < range.end; ++address) bits.set(address);
  }
  return bits;
}

void expectSet(const RangeSet& set, Bits expected) {
  EXPECT_EQ(bitsOf(set), expected);
  EXPECT_EQ(set.bytes(), expected.count());
  EXPECT_EQ(set.count(), (expected & ~(expected << 1)).count()) << "ranges touch";
}

TEST(RangeSet, AgreesWithASetOfBits) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<Range> first(random() % 6), second(random() % 6);
    for (auto* ranges : {&first, &second}) std::ranges::generate(*ranges, [&] { return anyRange(random); });
    const RangeSet left = RangeSet::unionOf(first), right = RangeSet::unionOf(second);
    const Range range = anyRange(random);
    expectSet(left | right, bitsOf(first) | bitsOf(second));
    expectSet(left - right, bitsOf(first) & ~bitsOf(second));
    expectSet(left & range, bitsOf(first) & bitsOf({&range, 1}));
    EXPECT_EQ(left.overlaps(right), (bitsOf(first) & bitsOf(second)).any());
  }
}

TEST(RangeMap, AgreesWithAnArrayAndKeepsNoBorderWithoutAChange) {
  std::mt19937 random(2);
  RangeMap<unsigned> map(0);
  std::array<unsigned, addresses> values{};
  for (int step = 0; step < 2000; ++step) {
    const Range range = anyRange(random);
    const auto change = [keep = random() % 4, set = random() % 4](unsigned value) -> unsigned {
      return (value & keep) | set;
    };
    const auto before = values;
    const std::uint64_t version = map.version();
    map.update(range, change);
    std::transform(values.begin() + range.begin, values.begin() + range.end, values.begin() + range.begin,
                   change);
    EXPECT_EQ(map.version() != version, values != before);
    map.forEach({0, addresses}, [&](Range run, unsigned value) {
      EXPECT_EQ(std::count(values.begin() + run.begin, values.begin() + run.end, value), run.size());
      EXPECT_TRUE(run.begin == 0 || values[run.begin - 1] != value);
    });
  }
}

}  // namespace
}  // namespace adsm::memory
