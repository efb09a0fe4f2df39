#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/vgpu/engine/harness.hpp"

namespace adsm::vgpu::test {
namespace {

using Kind = KernelFailure::Kind;
using Integers = std::vector<int>;

struct Build {
  const char* name;
  const char* ptx;
  bool checking;
};

class Programs : public testing::TestWithParam<Build> {
 protected:
  template <typename... Arguments>
  std::optional<KernelFailure> run(const char* kernel, const Launch& launch, Arguments&&... arguments) {
    const Loaded& module = built(GetParam().ptx);
    return module.run(module.compile(kernel, GetParam().checking), launch, arguments...);
  }
};

INSTANTIATE_TEST_SUITE_P(, Programs,
                         testing::Values(Build{"fast", "programs", false},
                                         Build{"checking", "programs", true},
                                         Build{"debug", "programs_debug", true}),
                         [](const auto& build) { return build.param.name; });

template <typename Formula>
Integers tabulate(int count, Formula formula) {
  Integers values(count);
  for (int i = 0; i < count; ++i) values[i] = formula(i);
  return values;
}

Integers upTo(int count) {
  return tabulate(count, [](int i) { return i; });
}

TEST_P(Programs, GridStrideLoopCoversEachElementOnce) {
  std::vector<float> x(1100), y(1100, 1);
  std::iota(x.begin(), x.end(), 0);
  ASSERT_TRUE(succeeds(run("saxpy", shape(3, 70), y, x, 0.1F, 1001)));
  for (int i = 0; i < 1100; ++i) ASSERT_EQ(y[i], i < 1001 ? std::fma(0.1F, x[i], 1.0F) : 1) << i;
}

TEST_P(Programs, EachThreadOfAThreeDimensionalGridRunsOnce) {
  for (const ptx::Dim3 block :
       {ptx::Dim3{5, 3, 7}, {16, 4, 1}, {8, 2, 4}, {64, 1, 2}, {1, 1, 1}, {48, 2, 1}}) {
    Integers out(30 * block.volume());
    ASSERT_TRUE(succeeds(run("positions", {.grid = {2, 5, 3}, .block = block}, out)));
    EXPECT_EQ(out, upTo(out.size()));
  }
}

TEST_P(Programs, BarriersShufflesAndAtomicsAddUp) {
  int total = 0;
  Launch launch = shape(9, 256);
  launch.dynamicSharedBytes = 256 * sizeof(int);
  ASSERT_TRUE(succeeds(run("blockSums", launch, &total, upTo(9 * 256))));
  EXPECT_EQ(total, 2303 * 2304 / 2);
}

TEST_P(Programs, VolatileSharedMemoryWorksInLockStep) {
  Integers data = upTo(32);
  ASSERT_TRUE(succeeds(run("sumInLockStep", shape(1, 32), data)));
  EXPECT_EQ(data, Integers(32, 496));
}

TEST_P(Programs, LanesLeaveALoopAtDifferentTimes) {
  Integers steps(200);
  ASSERT_TRUE(succeeds(run("collatz", shape(2, 100), steps)));
  EXPECT_EQ(Integers(steps.begin(), steps.begin() + 10), (Integers{0, 1, 7, 2, 5, 8, 16, 3, 19, 6}));
  EXPECT_EQ(steps[27 - 1], 111);
  EXPECT_EQ(steps[171 - 1], 124);
}

TEST_P(Programs, GenericPointersReachEverySpace) {
  const struct {
    char tag;
    short values[4];
  } table{0, {10000, -10000, 20000, -20000}};
  Integers out(8);
  ASSERT_TRUE(succeeds(run("everySpace", shape(1, 4), out, table)));
  EXPECT_EQ(out, (Integers{13312, -10000 + 2223, 21135, -20000 + 47, 1, 0, 2, 4}));
}

TEST_P(Programs, LanesRecurseToDifferentDepths) {
  Integers data = upTo(12);
  ASSERT_TRUE(succeeds(run("recursion", shape(1, 12), data)));
  EXPECT_EQ(data, (Integers{0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89}));
}

TEST_P(Programs, EndlessRecursionOverflowsTheStack) {
  EXPECT_TRUE(failsWith(run("recursion", shape(1, 1), Integers{1 << 30}), Kind::stackOverflow, "recursion"));
}

TEST_P(Programs, LanesInDifferentCalleesMeetAtAShuffle) {
  Integers data = upTo(32);
  ASSERT_TRUE(succeeds(run("functionPointers", shape(1, 32), data)));
  EXPECT_EQ(data, tabulate(32, [](int i) { return i % 2 == 0 ? 2 * (i + 1) : -2 * (i - 1); }));
}

TEST_P(Programs, AllocaIsGivenBackOnReturn) {
  Integers data(3);
  ASSERT_TRUE(succeeds(run("dynamicStack", shape(1, 3), data, 40)));
  EXPECT_EQ(data, tabulate(3, [](int i) { return 20 * (1000 + i) * (999 + i); }));
}

TEST_P(Programs, MallocGivesEachThreadItsOwnMemoryOrNull) {
  Integers data(120);
  ASSERT_TRUE(succeeds(run("heap", shape(3, 40), data)));
  EXPECT_EQ(data, tabulate(120, [](int i) { return i + 1; }));
}

TEST_P(Programs, PrintfFormatsAsCDoesAndCountsItsArguments) {
  int count = 0;
  testing::internal::CaptureStdout();
  EXPECT_TRUE(succeeds(run("print", shape(1, 1), &count)));
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "-7|ab   |xy|  2.50|10000000000|q|  9|1|%\n");
  EXPECT_EQ(count, 9);
}

TEST_P(Programs, FailedAssertionNamesTheThreadAndTheCondition) {
  EXPECT_TRUE(succeeds(run("asserts", shape(1, 40), 40)));
  const auto failure = run("asserts", shape(1, 40), 39);
  EXPECT_TRUE(failsWith(failure, Kind::assertion, "thread (39,0,0)"));
  EXPECT_TRUE(failsWith(failure, Kind::assertion, "Assertion `threadIdx.x < limit` failed"));
}

// The large arguments take the slow paths, with their carry chains and local arrays.
TEST_P(Programs, MathsLibraryAgreesWithTheHosts) {
  const std::vector<double> in{0.25, 1, 2.5, 100, 1e6, 3e10, 1e22, 7e30};
  std::vector<double> out(8 * in.size());
  ASSERT_TRUE(succeeds(run("mathematics", shape(1, in.size()), out, in)));
  for (std::size_t i = 0; i < out.size(); ++i) {
    const double x = in[i / 8];
    const float y = x;
    const double expected[] = {std::sin(x), std::log(x),      std::pow(x, 0.3), std::cbrt(x),
                               std::cos(y), std::exp(-1 / y), std::atan(y),     std::fmod(y, 3)};
    EXPECT_NEAR(out[i], expected[i % 8], std::abs(expected[i % 8]) * (i % 8 < 4 ? 1e-15 : 5e-7)) << i;
  }
}

TEST_P(Programs, EveryThreadGetsASpinLock) {
  int lock = 0;
  int count = 0;
  ASSERT_TRUE(succeeds(run("lockedIncrement", shape(3, 70), &lock, &count)));
  EXPECT_EQ(count, 210);
}

TEST_P(Programs, ThreadsWaitForLaterOnesThroughSharedMemory) {
  Integers order(41);
  ASSERT_TRUE(succeeds(run("relay", shape(1, 40), order)));
  EXPECT_EQ(order, tabulate(41, [](int i) { return i == 40 ? 40 : 39 - i; }));
}

TEST_P(Programs, ThreadBlocksWaitForEarlierOnes) {
  Integers sums(500);
  ASSERT_TRUE(succeeds(run("lookBack", shape(500, 2), sums)));
  EXPECT_EQ(sums, tabulate(500, [](int i) { return (i + 1) * (i + 2) / 2; }));
}

TEST_P(Programs, CooperativeGridSynchronises) {
  constexpr int blocks = 300;
  constexpr int count = blocks * 4;
  Integers data = upTo(count);
  Integers workspace(4);
  Launch launch = shape(blocks, 4);
  launch.cooperative = true;
  launch.envreg[1] = deviceAddress(workspace.data()) >> 32;
  launch.envreg[2] = deviceAddress(workspace.data());
  ASSERT_TRUE(succeeds(run("rotateAcrossGrid", launch, data, 3)));
  EXPECT_EQ(data, tabulate(count, [](int i) { return (i + 12) % count; }));
}

TEST_P(Programs, TilesAndCoalescedGroupsSeeTheirOwnLanes) {
  Integers data(32);
  ASSERT_TRUE(succeeds(run("tiles", shape(1, 32), data)));
  EXPECT_EQ(data, tabulate(32, [](int i) { return i / 8 * 64 + 28 + (i % 3 == 0 ? 1000 * (i / 3) : 0); }));
}

TEST_P(Programs, CubSortsAndScans) {
  Integers data = tabulate(128, [](int i) { return i * 7919 % 1009 - 500; });
  Integers expected = data;
  std::ranges::sort(expected);
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  ASSERT_TRUE(succeeds(run("sortAndScan", shape(1, 64), data)));
  EXPECT_EQ(data, expected);
}

}  // namespace
}  // namespace adsm::vgpu::test
