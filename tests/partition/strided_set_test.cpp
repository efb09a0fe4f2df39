#include "libadsm/partition/strided_set.hpp"

#include <gtest/gtest.h>

#include <bitset>
#include <random>

namespace adsm::partition {
namespace {

constexpr std::size_t universe = 4096;
using Bits = std::bitset<universe>;

struct Both {
  StridedSet set;
  Bits bits;
};

Both randomRange(std::mt19937& random) {
  analysis::StridedRange range{random() % 600, 1 + random() % 5, {}};
  for (unsigned steps = random() % 4; steps > 0; --steps) {
    const std::uint64_t span = range.end() - range.start;
    const std::uint64_t stride = random() % 2 == 0 ? std::bit_ceil(span + 1) : span + 1 + random() % 7;
    if (const std::uint64_t most = (universe - range.end()) / stride; most >= 2)
      range.steps.push_back({stride, 2 + random() % std::min<std::uint64_t>(most - 1, 12)});
  }
  Bits bits = ~Bits() >> (universe - range.length) << range.start;
  for (const auto [stride, count] : range.steps) {
    const Bits row = bits;
    for (std::uint64_t index = 1; index < count; ++index) bits |= row << index * stride;
  }
  return {StridedSet(range), bits};
}

void expectSame(const Both& both) {
  const RangeSet runs = both.set.runs();
  Bits found;
  for (const Range run : runs) found |= ~Bits() >> (universe - run.size()) << run.begin;
  ASSERT_EQ(found, both.bits);
  ASSERT_EQ(both.set.bytes(), both.bits.count());
  ASSERT_EQ(both.set.hull(), runs.hull());
  ASSERT_GE(both.set.runCount(), runs.count());
  RangeSet chunks;
  for (const Range run : runs) chunks.append(run.roundedOut(16));
  ASSERT_GE(both.set.bytesInChunks(16), chunks.bytes());
}

TEST(StridedSet, AgreesWithABitmapOverRandomOperations) {
  std::mt19937 random(1);
  for (int round = 0; round < 400 && !HasFatalFailure(); ++round) {
    Both both = randomRange(random);
    for (int step = 0; step < 6; ++step) {
      const Both other = randomRange(random);
      expectSame({both.set & other.set, both.bits & other.bits});
      expectSame({other.set - both.set, other.bits & ~both.bits});
      both = random() % 3 == 0 ? Both{both.set - other.set, both.bits & ~other.bits}
                               : Both{both.set | other.set, both.bits | other.bits};
      expectSame(both);
    }
  }
}

TEST(StridedSet, WorksOnColumnsWithoutVisitingTheirRows) {
  constexpr std::uint64_t rows = std::uint64_t{1} << 40;
  const StridedSet left(analysis::StridedRange{1000, 300, {{4000, rows}}});
  const StridedSet right(analysis::StridedRange{1200, 300, {{8000, rows / 2}}});
  EXPECT_EQ((left & right).bytes(), 100 * rows / 2);
  EXPECT_EQ((left | right).bytes(), 300 * rows + 200 * rows / 2);
  EXPECT_FALSE((left - right).overlaps(right));
}

}  // namespace
}  // namespace adsm::partition
