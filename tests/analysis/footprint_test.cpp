// Footprints of nvcc's kernels, worked out by hand from kernels.cu.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "libadsm/analysis/ranges.hpp"
#include "tests/analysis/harness.hpp"

namespace adsm::analysis {
namespace {

using Knowledge = Access::Knowledge;
using testing::ElementsAre;

const ptx::Module& kernels() {
  static const ptx::Module module = ptx::parse(readFile(PTX_FOLDER "/kernels.ptx"));
  return module;
}

Footprint slabOf(const Launch& launch, int axis, std::uint32_t begin, std::uint32_t end) {
  return footprintOf(kernels(), launch, slab(launch, axis, begin, end));
}

KernelTraits traitsOf(const std::string& kernel) {
  return KernelAnalysis(kernels(), kernels().findFunction(kernel).value()).traits();
}

// Everything is counted in ints.
StridedRange ints(std::uint64_t array, std::uint64_t first, std::uint64_t count,
                  std::vector<StridedRange::Step> steps = {}) {
  for (StridedRange::Step& step : steps) step.stride *= 4;
  return {array + 4 * first, 4 * count, std::move(steps)};
}

const Access& onlyWrite(const Footprint& footprint) {
  EXPECT_EQ(std::ranges::count(footprint.accesses, true, &Access::writes), 1);
  return footprint.accesses.at(std::ranges::find(footprint.accesses, true, &Access::writes) -
                               footprint.accesses.begin());
}

void expectWrites(const Footprint& footprint, const std::vector<StridedRange>& expected) {
  EXPECT_EQ(mayWrite(footprint), runsOf(expected));
  EXPECT_EQ(mustWrite(footprint), runsOf(expected));
}

TEST(Footprint, AGuardCutsTheLastThreadBlockShort) {
  const Footprint footprint = slabOf({"vectorAdd", {40}, {256}, {10'000}}, 0, 30, 40);
  ASSERT_EQ(footprint.accesses.size(), 2);
  EXPECT_THAT(footprint.accesses[0].may, ElementsAre(ints(inArray, 7680, 2320)));
  EXPECT_THAT(footprint.accesses[0].bases, ElementsAre(inArray));
  EXPECT_TRUE(footprint.accesses[0].must.empty());
  EXPECT_THAT(onlyWrite(footprint).may, ElementsAre(ints(outArray, 7680, 2320)));
  EXPECT_THAT(onlyWrite(footprint).must, ElementsAre(ints(outArray, 7680, 2320)));
  EXPECT_FALSE(onlyWrite(footprint).loose);
}

TEST(Footprint, ThreadBlocksPastTheGuardAndEmptyBoxesTouchNothing) {
  EXPECT_TRUE(slabOf({"vectorAdd", {40}, {256}, {7680}}, 0, 30, 40).accesses.empty());
  EXPECT_TRUE(slabOf({"vectorAdd", {40}, {256}, {7680}}, 0, 3, 3).accesses.empty());
}

TEST(Footprint, AnIndexPastTwoToThe31IsNegative) {
  // Threads from 2^31 on pass `i < 100`, and store below the pointer.
  const Footprint footprint = slabOf({"vectorAdd", {(1 << 23) + 1}, {256}, {100}}, 0, 0, (1 << 23) + 1);
  expectWrites(footprint, {ints(outArray - (4ULL << 31), 0, 256), ints(outArray, 0, 100)});
}

TEST(Footprint, AnUnsignedIndexWrapsToZero) {
  expectWrites(slabOf({"wrapsAround", {4}, {32}, {-50}}, 0, 0, 2), {ints(outArray, 0, 14)});
}

TEST(Footprint, AStencilReadsOneHaloRowOnEachSide) {
  const Footprint footprint = slabOf({"interiorStencil", {63, 63}, {16, 16}, {1000, 1000}}, 1, 16, 32);
  EXPECT_THAT(onlyWrite(footprint).must, ElementsAre(ints(outArray, 256'001, 998, {{1000, 256}})));
  EXPECT_EQ(mayRead(footprint), runsOf({ints(inArray, 255'001, 998), ints(inArray, 256'000, 256'000),
                                        ints(inArray, 512'001, 998)}));
}

TEST(Footprint, BoundaryAndInteriorStoresTogetherCoverTheRows) {
  const Footprint footprint = slabOf({"boundaryStencil", {63, 63}, {16, 16}, {1000, 1000}}, 1, 32, 63);
  expectWrites(footprint, {ints(outArray, 512'000, 488'000)});
  EXPECT_EQ(mayRead(footprint), runsOf({ints(inArray, 511'001, 998), ints(inArray, 512'000, 488'000)}));
}

TEST(Footprint, ASlabOfAVolumeIsStridedTwice) {
  const Footprint footprint = slabOf({"stencil3d", {13, 13, 25}, {8, 8, 4}, {100, 100, 100}}, 2, 5, 10);
  EXPECT_THAT(onlyWrite(footprint).must, ElementsAre(ints(outArray, 200'101, 98, {{100, 98}, {10'000, 20}})));
  EXPECT_TRUE(includes(runsOf({ints(inArray, 190'000, 220'000)}), mayRead(footprint)));
}

TEST(Footprint, APeriodicBoundaryAddsOneElement) {
  for (const char* kernel : {"periodicBySelect", "periodicByModulo"}) {
    EXPECT_EQ(mayRead(slabOf({kernel, {40}, {256}, {10'000}}, 0, 0, 10)),
              runsOf({ints(inArray, 0, 2561), ints(inArray, 9999, 1)}));
  }
}

TEST(Footprint, ATiledProductReadsOnlyItsRowsOfTheLeftMatrix) {
  const Footprint footprint = slabOf({"tiledProduct", {9, 13}, {8, 8}, {100, 70, 30}}, 1, 2, 5);
  EXPECT_EQ(mayRead(footprint), runsOf({ints(inArray, 16 * 30, 24 * 30), ints(inArray, 100 * 30, 30 * 70)}));
  expectWrites(footprint, {ints(outArray, 16 * 70, 24 * 70)});
}

TEST(Footprint, AnUnrolledLoopAndItsRemainderCoalesce) {
  std::vector<StridedRange> must;
  for (const Access& access : slabOf({"copyColumns", {4}, {256}, {1000, 103}}, 0, 2, 4).accesses) {
    must.insert(must.end(), access.must.begin(), access.must.end());
  }
  EXPECT_GT(must.size(), 1);
  coalesce(must);
  EXPECT_THAT(must, ElementsAre(ints(outArray, 512, 488, {{1000, 103}})));
}

TEST(Footprint, AGridStrideLoopOverAHugeArrayIsOneRange) {
  const Launch launch{"gridStride", {1000}, {1000}, {2'000'000'000}};
  EXPECT_THAT(onlyWrite(slabOf(launch, 0, 0, 1000)).must, ElementsAre(ints(outArray, 0, 2'000'000'000)));
  EXPECT_THAT(onlyWrite(slabOf(launch, 0, 250, 500)).must,
              ElementsAre(ints(outArray, 250'000, 250'000, {{1'000'000, 2000}})));
}

TEST(Footprint, ALoopThatRunsZeroTimesTouchesNothing) {
  EXPECT_TRUE(slabOf({"copyRows", {4}, {256}, {1000, 0}}, 0, 0, 4).accesses.empty());
}

TEST(Footprint, ExitsOnDataLeaveNoMustWrite) {
  for (const Launch& launch :
       {Launch{"returnOnData", {4}, {25}, {100}}, Launch{"breakOnData", {4}, {5}, {5}}}) {
    const Footprint footprint = slabOf(launch, 0, 1, 2);
    EXPECT_EQ(mayWrite(footprint), runsOf({ints(outArray, 25, 25)}));
    EXPECT_TRUE(mustWrite(footprint).empty());
  }
}

TEST(Footprint, AStoreAfterABranchOrALoopOnDataIsAMustWrite) {
  expectWrites(slabOf({"branchOnData", {4}, {25}, {100}}, 0, 1, 2), {ints(outArray, 25, 25)});
  expectWrites(slabOf({"sparseRows", {4}, {25}}, 0, 1, 2), {ints(outArray, 25, 25)});
}

TEST(Footprint, AStoreToOneFieldWritesOnlyThatField) {
  EXPECT_THAT(onlyWrite(slabOf({"oneField", {4}, {100}}, 0, 1, 3)).must,
              ElementsAre(ints(outArray, 301, 1, {{3, 200}})));
}

TEST(Footprint, DivisionByAConstantIsSeenThrough) {
  for (const char* kernel : {"magicSigned", "magicUnsigned", "magicWide"}) {
    const Footprint footprint = slabOf({kernel, {4000}, {250}, {128}}, 0, 1000, 2000);
    EXPECT_THAT(onlyWrite(footprint).must, ElementsAre(ints(outArray, 2500 * 128, 100, {{128, 2500}})));
    EXPECT_EQ(mayRead(footprint), runsOf({ints(inArray, 250'000 / 7, 499'999 / 7 - 250'000 / 7 + 1)}));
  }
}

TEST(Footprint, AnIndexThroughAFloatIsOffByAtMostOne) {
  const Runs read =
      mayRead(slabOf({"throughFloat", {40}, {100}, {12}}, 0, 10, 20));  // 1.5 times 1000 to 1999
  EXPECT_TRUE(includes(read, runsOf({ints(inArray, 1500, 1499)})));
  EXPECT_TRUE(includes(runsOf({ints(inArray, 1499, 1501)}), read));
}

TEST(Footprint, HalvedAndDoubledCountersAreBounded) {
  EXPECT_TRUE(
      includes(runsOf({ints(outArray, 256, 512)}), mayRead(slabOf({"halving", {4}, {256}}, 0, 1, 3))));
  EXPECT_TRUE(
      includes(runsOf({ints(outArray, 256, 512)}), mayWrite(slabOf({"doubling", {4}, {256}}, 0, 1, 3))));
}

TEST(Footprint, ALoadedIndexIsLooseAndKeepsItsBase) {
  const Access gathered = slabOf({"gather", {4}, {32}}, 0, 0, 1).accesses.at(1);
  EXPECT_TRUE(gathered.loose);
  EXPECT_THAT(gathered.bases, ElementsAre(inArray));
  EXPECT_THAT(gathered.may, ElementsAre(ints(inArray - (4ULL << 31), 0, 1ULL << 32)));

  const Footprint clamped = slabOf({"clampedGather", {4}, {32}, {90}}, 0, 0, 1);
  EXPECT_THAT(onlyWrite(clamped).may, ElementsAre(ints(outArray, 0, 90)));
  EXPECT_TRUE(onlyWrite(clamped).must.empty());
}

TEST(Footprint, ALoadedPointerMayGoAnywhere) {
  const Access last = slabOf({"loadedPointer", {4}, {32}}, 0, 0, 1).accesses.back();
  EXPECT_EQ(last.knowledge, Knowledge::unknownBase);
  EXPECT_TRUE(last.writes && last.bases.empty() && last.must.empty());
}

TEST(Footprint, APointerOutsideTheArenaIsBoundedAndNoBase) {
  const Arguments arguments{0x1000'0000, inArray, {100}};
  const LaunchValues launch{{4}, {32}, std::as_bytes(std::span(&arguments, 1)), {}, arenaBegin, arenaEnd};
  const Footprint footprint =
      KernelAnalysis(kernels(), *kernels().findFunction("vectorAdd")).footprint(launch, {{0, 0, 0}, {4}});
  EXPECT_THAT(onlyWrite(footprint).may, ElementsAre(ints(0x1000'0000, 0, 100)));
  EXPECT_TRUE(onlyWrite(footprint).bases.empty());
}

TEST(Footprint, ACalleeWritesOnlyWhereItIsGivenGlobalMemory) {
  const Footprint footprint = slabOf({"calls", {4}, {32}, {100, 1000}}, 0, 2, 4);
  expectWrites(footprint, {ints(outArray, 64, 36), ints(outArray, 1064, 64)});
  EXPECT_EQ(std::ranges::count(footprint.accesses, Knowledge::bounded, &Access::knowledge),
            footprint.accesses.size());
}

TEST(Footprint, RecursionMayGoAnywhere) {
  EXPECT_EQ(std::ranges::count(slabOf({"recurses", {4}, {32}, {3}}, 0, 0, 1).accesses, Knowledge::unknownBase,
                               &Access::knowledge),
            1);
}

TEST(Footprint, PrintingReadsMemoryOnlyForAString) {
  for (const Access& access : slabOf({"reports", {4}, {32}, {1}}, 0, 0, 1).accesses) {
    EXPECT_EQ(access.knowledge, Knowledge::bounded);
  }
  const Access string = slabOf({"printsString", {4}, {32}}, 0, 0, 1).accesses.at(0);
  EXPECT_TRUE(string.knowledge == Knowledge::unknownBase && string.reads && !string.writes);
}

TEST(Footprint, AGlobalVariableIsABaseAndAConstantIsLeftOut) {
  std::vector<std::uint64_t> variables(kernels().variables.size());
  variables[kernels().findVariable("table").value()] = outArray;
  variables[kernels().findVariable("weights").value()] = inArray;
  const Footprint footprint =
      KernelAnalysis(kernels(), *kernels().findFunction("usesVariables"))
          .footprint({{2}, {32}, {}, variables, arenaBegin, arenaEnd}, {{1, 0, 0}, {2}});
  ASSERT_EQ(footprint.accesses.size(), 1);
  EXPECT_THAT(onlyWrite(footprint).must, ElementsAre(ints(outArray, 32, 32)));
  EXPECT_THAT(onlyWrite(footprint).bases, ElementsAre(outArray));
}

TEST(Footprint, AStructHoldsAPointerABoundAndData) {
  const struct {
    float scale = 2;
    int count = 50;
    std::uint64_t data = outArray;
    int tag = 0;
  } arguments;
  const KernelAnalysis analysis(kernels(), *kernels().findFunction("scaleView"));
  const LaunchValues launch{{2}, {32}, std::as_bytes(std::span(&arguments, 1)), {}, arenaBegin, arenaEnd};
  EXPECT_EQ(mayWrite(analysis.footprint(launch, {{1, 0, 0}, {2}})), runsOf({ints(outArray, 32, 18)}));

  std::vector<bool> relevant(20);
  std::fill(relevant.begin() + 4, relevant.begin() + 16, true);
  EXPECT_EQ(analysis.traits().relevantArguments, relevant);
}

TEST(Footprint, InstructionsGrowWithThreadsAndIterations) {
  const double few = slabOf({"copyRows", {8}, {32}, {256, 1000}}, 0, 0, 1).instructions;
  EXPECT_GT(few, 32 * 1000 * 2);  // a load and a store for each element
  EXPECT_LT(few, 32 * 1000 * 10);
  EXPECT_NEAR(slabOf({"copyRows", {8}, {32}, {256, 10'000}}, 0, 0, 4).instructions / few, 40, 2);
}

TEST(Traits, TellAtomicsPrintingAndAllocation) {
  const KernelTraits plain = traitsOf("tiledProduct");
  EXPECT_FALSE(plain.communicates || plain.prints || plain.usesTextures);
  EXPECT_EQ(plain.unsplittable, "");
  EXPECT_TRUE(traitsOf("histogram").communicates);
  EXPECT_TRUE(traitsOf("loadedPointer").communicates);  // it is volatile
  EXPECT_TRUE(traitsOf("reports").prints);
  EXPECT_EQ(traitsOf("reports").unsplittable, "");
  EXPECT_THAT(traitsOf("allocates").unsplittable, testing::HasSubstr("malloc"));
}

}  // namespace
}  // namespace adsm::analysis
