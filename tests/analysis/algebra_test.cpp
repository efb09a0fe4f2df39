// The geometry, against brute force on small random inputs.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "libadsm/analysis/projection.hpp"
#include "libadsm/analysis/ranges.hpp"
#include "tests/analysis/harness.hpp"

namespace adsm::analysis {
namespace {

using Numbers = std::set<Wide>;

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}
  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  std::uint64_t size(int low, int high) { return between(low, high); }

 private:
  std::mt19937 engine_;
};

template <typename Steps>
Numbers pointsOf(Numbers points, const Steps& steps) {
  for (const auto& step : steps) {
    for (Wide point : Numbers(points)) {
      for (Wide index = 1; index < step.count; ++index) points.insert(point + index * step.stride);
    }
  }
  return points;
}

Numbers bytesOf(StridedRange range) {
  range.steps.push_back({1, range.length});
  return pointsOf({range.start}, range.steps);
}

TEST(Ranges, NormalisingKeepsTheBytesAndNestingOnlyAddsOrDrops) {
  Random random(1);
  for (int trial = 0; trial < 1500; ++trial) {
    StridedRange range{100, random.size(1, 4), {}};
    for (int count = random.between(0, 3); count > 0; --count)
      range.steps.push_back({random.size(1, 30), random.size(1, 4)});
    const Numbers bytes = bytesOf(range);
    const StridedRange larger = nestedSuperset(range), smaller = nestedSubset(range);
    ASSERT_TRUE(isNested(larger) && isNested(smaller));
    ASSERT_TRUE(std::ranges::includes(bytesOf(larger), bytes));
    ASSERT_TRUE(std::ranges::includes(bytes, bytesOf(smaller)));
    normalise(range);
    ASSERT_TRUE(bytesOf(range) == bytes);
  }
}

TEST(Ranges, CoalescingKeepsTheBytes) {
  Random random(2);
  int joins = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector<StridedRange> ranges;
    for (int count = random.between(2, 6); count > 0; --count) {
      StridedRange range{2 * random.size(0, 16), 2 * random.size(1, 2), {}};
      for (int steps = random.between(0, 2); steps > 0; --steps)
        range.steps.push_back({4ULL << random.size(0, 3), random.size(2, 3)});
      ranges.push_back(nestedSubset(range));
    }
    const Runs before = runsOf(ranges);
    joins += static_cast<int>(ranges.size());
    coalesce(ranges);
    joins -= static_cast<int>(ranges.size());
    ASSERT_EQ(runsOf(ranges), before);
  }
  EXPECT_GT(joins, 1000);
}

// A form, beside its value at each point of a small box, which is computed with plain integers.
struct Tabulated {
  Form form;
  std::vector<int> values;
};

std::vector<Tabulated> randomSymbols(Random& random, Algebra& algebra) {
  std::vector<Tabulated> symbols;
  const std::array sizes{random.between(1, 8), random.between(1, 8), random.between(1, 12)};
  int period = 1;
  for (int size : sizes) {
    const int low = random.between(-2, 3);
    symbols.push_back({algebra.symbol({.range = {low, low + size - 1}}), {}});
    for (int point = 0; point < sizes[0] * sizes[1] * sizes[2]; ++point)
      symbols.back().values.push_back(low + point / period % size);
    period *= size;
  }
  return symbols;
}

Tabulated randomSum(Random& random, const std::vector<Tabulated>& parts) {
  constexpr std::array factors{0, 0, 0, 1, 1, 1, -1, 2, 4, 8, -8, 3, 11};
  const int constant = random.between(-9, 9);
  Tabulated sum{{constant, {}}, std::vector<int>(parts.front().values.size(), constant)};
  for (const Tabulated& part : parts) {
    const int factor = factors.at(random.between(0, factors.size() - 1));
    sum.form = sum.form.plus(part.form, factor);
    for (std::size_t point = 0; point < sum.values.size(); ++point)
      sum.values[point] += factor * part.values[point];
  }
  return sum;
}

TEST(Projection, HoldsEveryValueAndIsExactWhereItSaysSo) {
  Random random(3);
  int exact = 0, inexact = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    SCOPED_TRACE(trial);
    Algebra algebra;
    std::vector<Tabulated> parts = randomSymbols(random, algebra);
    for (int count = random.between(0, 2); count > 0; --count) {
      Tabulated quotient = randomSum(random, parts);
      const int divisor = random.between(2, 16);
      quotient.form = algebra.quotient(quotient.form, divisor);
      for (int& value : quotient.values) value = (value - (value % divisor + divisor) % divisor) / divisor;
      parts.push_back(quotient);
    }

    const Tabulated image = randomSum(random, parts);
    std::vector<bool> allowed(image.values.size(), true);
    Clause clause;
    bool possible = true;
    for (int count = random.between(0, 3); count > 0; --count) {
      const Tabulated tested = randomSum(random, parts);
      const int middle = tested.values[random.between(0, allowed.size() - 1)];
      const Interval range{middle - random.between(0, 30),
                           random.between(0, 1) == 0 ? infinity : middle + random.between(0, 9)};
      possible = possible && algebra.require(clause, tested.form, range);
      for (std::size_t point = 0; point < allowed.size(); ++point) {
        allowed[point] = allowed[point] && range.contains({tested.values[point], tested.values[point]});
      }
    }

    Numbers values, covered;
    for (std::size_t point = 0; point < allowed.size(); ++point) {
      if (allowed[point]) values.insert(image.values[point]);
    }
    Budget budget(100'000);
    for (const Lattice& lattice :
         possible ? project(algebra, image.form.terms, clause, budget) : std::vector<Lattice>{}) {
      Numbers points = pointsOf({lattice.start + image.form.constant}, lattice.steps);
      ASSERT_TRUE(!lattice.exact || std::ranges::includes(values, points));
      ++(lattice.exact ? exact : inexact);
      covered.merge(points);
    }
    ASSERT_TRUE(std::ranges::includes(covered, values));
    if (!values.empty()) {
      ASSERT_TRUE(algebra.boundsOf(image.form, clause).contains({*values.begin(), *values.rbegin()}));
    }
  }
  EXPECT_GT(exact, inexact);
}

}  // namespace
}  // namespace adsm::analysis
