// The planner on real PTX, with no device.
#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "libadsm/partition/combine.hpp"
#include "libadsm/partition/cost.hpp"
#include "tests/ptx/support.hpp"

namespace adsm::partition {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::uint64_t mebibyte = 1 << 20;
constexpr std::uint64_t outArray = 0x7100'0000'0000, inArray = 0x7200'0000'0000;

const ptx::Module& kernels() {
  static const ptx::Module module =
      ptx::parse((std::ostringstream() << std::ifstream(KERNELS).rdbuf()).str());
  return module;
}

struct Scene {
  std::string kernel;
  ptx::Dim3 grid, block;
  int a = 0, b = 0;
  std::uint64_t bytes = 0;  // of each array
  int deviceCount = 4;
  SplitMode mode = SplitMode::always;
  bool peers = true;
  std::uint64_t memory = UINT64_MAX;
  Layout outLayout, inLayout;
  std::uint32_t hint = 0;
  std::function<void(DeviceModel&)> adjust = [](DeviceModel&) {};

  std::vector<DeviceModel> devices() const {
    std::vector<DeviceModel> models;
    for (int index = 0; index < deviceCount; ++index)
      adjust(models.emplace_back(DeviceModel{index, 1, memory, peers ? UINT32_MAX : 1U << index}));
    return models;
  }

  std::vector<LaunchPlan> plans() const {
    const KernelForm form(kernels(), kernels().findFunction(kernel).value());
    const struct {
      std::uint64_t out, in;
      int a, b;
    } arguments{outArray, inArray, a, b};
    const auto allocationsIn = [&](Range range) {
      std::vector<Allocation> found{{{outArray, outArray + bytes}, outLayout},
                                    {{inArray, inArray + bytes}, inLayout}};
      std::erase_if(found, [&](const Allocation& each) { return !each.bytes.overlaps(range); });
      return found;
    };
    return makePlans({.form = &form,
                      .values = {grid,
                                 block,
                                 std::as_bytes(std::span(&arguments, 1)),
                                 {},
                                 0x7000'0000'0000,
                                 0x7400'0000'0000},
                      .allocationsIn = allocationsIn,
                      .mode = mode,
                      .devices = devices(),
                      .hintedDevices = hint})
        .choices;
  }
  LaunchPlan plan() const { return plans().front(); }

  Scene with(auto Scene::* field, auto value) const {
    Scene changed = *this;
    changed.*field = value;
    return changed;
  }
};

Scene overVector(const std::string& kernel, int count, int b = 3) {
  return {kernel, {static_cast<std::uint32_t>(count / 256)}, {256}, count, b, 4UL * count};
}

Scene overMatrix(const std::string& kernel, int width, int height) {
  const ptx::Dim3 grid{static_cast<std::uint32_t>(width / 16), static_cast<std::uint32_t>(height / 16)};
  return {kernel, grid, {16, 16}, width, height, 4UL * width * height};
}

Scene inStrides(const std::string& kernel, int count, int b = 3) {
  return overVector(kernel, count, b).with(&Scene::grid, ptx::Dim3{64});
}

std::vector<int> devicesOf(const LaunchPlan& plan) {
  std::vector<int> devices;
  devices.reserve(plan.parts.size());
  for (const LaunchPlan::Part& part : plan.parts) devices.push_back(part.device);
  return devices;
}

StridedSet touchedOn(const LaunchPlan& plan, int device) {
  StridedSet touched;
  for (const LaunchPlan::Part& part : plan.parts)
    touched = part.device == device ? touched | part.touched : touched;
  return touched;
}

TEST(Plan, GivesEachDeviceItsOwnPartOfAnElementwiseKernel) {
  const LaunchPlan plan = overVector("scale", 1 << 20).plan();
  EXPECT_EQ(plan.why.rung, Rung::disjoint);
  EXPECT_EQ(plan.why.replicatedBytes, 0);
  ASSERT_THAT(devicesOf(plan), ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(plan.parts[2].written.runs(), RangeSet({outArray + 2 * mebibyte, outArray + 3 * mebibyte}));
  EXPECT_EQ(plan.overwritten.runs(), RangeSet({outArray, outArray + 4 * mebibyte}));
}

TEST(Plan, CutsAStencilIntoRowsAndRunsTheInteriorFirst) {
  constexpr std::uint64_t side = 8192, rowBytes = 4 * side;
  const LaunchPlan plan = overMatrix("stencil", side, side).plan();
  EXPECT_EQ(plan.why.tiles, (ptx::Dim3{1, 4, 1}));
  EXPECT_NEAR(plan.why.replicatedBytes, 3 * 2 * rowBytes, 64);
  ASSERT_THAT(devicesOf(plan), ElementsAre(0, 1, 2, 3, 0, 1, 1, 2, 2, 3));
  for (const LaunchPlan::Part& interior : std::span(plan.parts).first(4)) {
    const Range own{inArray + interior.device * side / 4 * rowBytes,
                    inArray + (interior.device + 1) * side / 4 * rowBytes};
    EXPECT_TRUE(own.contains((interior.touched - interior.written).hull()));
  }
  std::uint64_t blocks = 0;
  for (const LaunchPlan::Part& part : plan.parts) blocks += part.box.extent().volume();
  EXPECT_EQ(blocks, side / 16 * side / 16);
}

TEST(Plan, TilesALargeMatrixProduct) {
  constexpr std::uint64_t side = 8192, matrix = 4 * side * side;
  const LaunchPlan plan = overMatrix("product", side, side).with(&Scene::bytes, 2 * matrix).plan();
  EXPECT_EQ(plan.why.tiles, (ptx::Dim3{2, 2, 1}));
  EXPECT_EQ(plan.why.replicatedBytes, 2 * matrix);  // by rows it would be three
}

TEST(Plan, KeepsTheColumnsOfATransposeStrided) {
  const LaunchPlan plan = overMatrix("transpose", 32768, 32768).plan();
  EXPECT_EQ(plan.why.rung, Rung::disjoint);
  EXPECT_EQ(plan.why.replicatedBytes, 0);
  EXPECT_EQ(plan.parts[1].touched.spans().count(), 2);
  EXPECT_EQ(plan.parts[1].touched.bytes(), 2 * 1024 * mebibyte);
}

TEST(Plan, CutsAGridStrideLoopByIteration) {
  for (const char* kernel : {"saxpy", "saxpyWide", "saxpyWithBranch"}) {
    for (const int count : {1 << 24, (1 << 24) + 50'001}) {
      const LaunchPlan plan = inStrides(kernel, count).plan();
      ASSERT_TRUE(plan.why.byIteration) << kernel << " " << count;
      EXPECT_EQ(plan.why.rung, Rung::disjoint);
      EXPECT_EQ(plan.why.replicatedBytes, 0);
      for (const LaunchPlan::Part& part : plan.parts)
        EXPECT_LT(part.written.hull().size(), 17 * mebibyte) << kernel;
    }
  }
}

TEST(Plan, KeepsIterationsThatDependOnEachOtherTogether) {
  for (const char* kernel : {"runningSumInRegister", "runningSumInMemory"}) {
    const LaunchPlan plan = inStrides(kernel, 1 << 24).plan();
    EXPECT_FALSE(plan.why.byIteration) << kernel;
    EXPECT_EQ(plan.why.tiles.x, 4) << kernel;
  }
}

TEST(Plan, ReachesSparseDataRemotelyAndReplicatesDenseData) {
  const Scene dense = overVector("gather", 1 << 24);
  EXPECT_EQ(dense.plan().why.rung, Rung::disjoint);
  EXPECT_EQ(dense.plan().why.replicatedBytes, 3 * dense.bytes);
  const Scene sparse = dense.with(&Scene::grid, ptx::Dim3{64});
  EXPECT_EQ(sparse.plan().why.rung, Rung::remote);
  EXPECT_EQ(sparse.plan().why.replicatedBytes, 0);
  EXPECT_EQ(sparse.with(&Scene::peers, false).plan().why.rung, Rung::disjoint);
}

TEST(Plan, MergesAtTheWidthOfTheStoresWithoutPeerAccess) {
  for (const auto& [kernel, width] : {std::pair("scatter", 4), {"scatterBytes", 1}, {"scatterVectors", 16}}) {
    const LaunchPlan plan =
        overVector(kernel, 1 << 20).with(&Scene::bytes, 16 * mebibyte).with(&Scene::peers, false).plan();
    EXPECT_EQ(plan.why.rung, Rung::merged) << kernel;
    EXPECT_EQ(plan.why.mergedBytes, 3 * width * mebibyte);
    ASSERT_EQ(plan.merges.size(), 4);
    EXPECT_EQ(ptx::sizeOf(plan.merges[0].combiner.type), width);
  }
}

TEST(Plan, NeverMergesStoresOfMixedWidths) {
  const Scene scene = overVector("scatterMixedWidths", 1 << 20);
  EXPECT_EQ(scene.plan().why.rung, Rung::remote);
  EXPECT_THAT(scene.with(&Scene::peers, false).plan().why.obstacle, HasSubstr("width"));
}

TEST(Plan, PrivatisesAtomicsWhoseResultIsUnused) {
  const LaunchPlan plan = inStrides("histogram", 1 << 24, 1000).plan();
  EXPECT_EQ(plan.why.rung, Rung::privatised);
  EXPECT_EQ(plan.why.mergedBytes, 3 * 4000);
  EXPECT_EQ(overVector("statistics", 1 << 16).plan().merges.size(), 12);
}

TEST(Plan, KeepsThreadBlocksThatTalkOnOneDeviceAndNamesTheInstruction) {
  for (const auto& [kernel, instruction] : {std::pair("tickets", "atom"),
                                            {"atomicThatIsRead", "ld"},
                                            {"differentAtomics", "atom"},
                                            {"lookBack", "volatile"},
                                            {"fenced", "membar"}}) {
    const Explanation why = overVector(kernel, 1 << 16).plan().why;
    EXPECT_EQ(why.rung, Rung::oneDevice) << kernel;
    ASSERT_TRUE(why.site) << kernel;
    EXPECT_THAT(kernels().functions[why.site->function].body[why.site->instruction].spelling(),
                HasSubstr(instruction));
  }
}

TEST(Plan, UnderAutoUsesMoreDevicesForMoreWork) {
  std::vector<std::uint32_t> devices;
  for (const int count : {1 << 12, 1 << 20, 1 << 22, 1 << 28}) {
    Scene scene = overVector("scale", count).with(&Scene::mode, SplitMode::automatic);
    devices.push_back(scene.with(&Scene::deviceCount, 8).plan().why.devices);
  }
  EXPECT_THAT(devices, ElementsAre(1, 1, 4, 8));
}

TEST(Plan, GivesAFasterDeviceMore) {
  Scene scene = overVector("scale", 1 << 20).with(&Scene::deviceCount, 2);
  scene.adjust = [](DeviceModel& device) { device.speed = device.index == 0 ? 1.0 / 3 : 1; };
  EXPECT_EQ(scene.plan().parts[0].threadBlocks, 1024);
  EXPECT_EQ(scene.plan().parts[1].threadBlocks, 3072);
}

TEST(Plan, PrefersDevicesOnOneNumaNode) {
  Scene scene =
      overVector("scale", 1 << 22).with(&Scene::mode, SplitMode::automatic).with(&Scene::deviceCount, 8);
  scene.adjust = [](DeviceModel& device) { device.near = 0b01010101U << device.index % 2; };
  EXPECT_THAT(devicesOf(scene.plan()), ElementsAre(0, 2, 4, 6));
}

TEST(Plan, NeedsMoreWorkToSplitOverFasterDevices) {
  Scene scene = overVector("scale", 1 << 22).with(&Scene::mode, SplitMode::automatic);
  scene.adjust = [](DeviceModel& device) { device.fullBytesPerSecond = 3e12; };
  EXPECT_EQ(scene.plan().why.devices, 1);
}

TEST(Plan, FitsArraysInAllDevicesTogether) {
  // Two arrays of 64 MiB, on four devices of 40.
  for (Scene scene : {overMatrix("stencil", 4096, 4096), inStrides("saxpy", 1 << 24),
                      overMatrix("transpose", 4096, 4096)}) {
    scene.mode = SplitMode::automatic;
    scene.memory = 40 * mebibyte;
    const LaunchPlan plan = scene.plan();
    EXPECT_EQ(plan.why.devices, 4) << scene.kernel;
    EXPECT_EQ(plan.parts.back().round, 0) << scene.kernel;
    for (int device = 0; device < 4; ++device)
      EXPECT_LE(touchedOn(plan, device).bytesInChunks(2 * mebibyte), scene.memory);
  }
}

TEST(Plan, RunsInRoundsWhatDoesNotFitAtOnce) {
  Scene transpose = overMatrix("transpose", 4096, 4096).with(&Scene::peers, false);
  for (const Scene& scene : {transpose, inStrides("saxpy", 1 << 24).with(&Scene::deviceCount, 1)}) {
    const LaunchPlan plan = scene.with(&Scene::memory, 40 * mebibyte).plan();
    EXPECT_GT(plan.parts.back().round, 0) << scene.kernel;
    for (const LaunchPlan::Part& part : plan.parts)
      EXPECT_LE(part.touched.bytesInChunks(2 * mebibyte), 40 * mebibyte);
  }
}

TEST(Plan, KeepsToHintedDevicesUnlessTheDataNeedsMore) {
  const Scene scene = overVector("scale", 1 << 24).with(&Scene::hint, 0b1010U);
  EXPECT_THAT(devicesOf(scene.plan()), ElementsAre(1, 3));
  EXPECT_THAT(devicesOf(scene.with(&Scene::hint, 0b100U).plan()), ElementsAre(2));
  EXPECT_THAT(devicesOf(scene.with(&Scene::memory, 40 * mebibyte).plan()), ElementsAre(0, 1, 2, 3));
}

TEST(Plan, FollowsTheLayoutOfAnArrayUnlessItDoesNotFit) {
  const Scene scene = overVector("scale", 1 << 24);
  const Scene replicated = scene.with(&Scene::inLayout, Layout{.replicated = true});
  EXPECT_EQ(replicated.plan().why.replicatedBytes, 3 * scene.bytes);
  EXPECT_EQ(replicated.with(&Scene::memory, 40 * mebibyte).plan().why.replicatedBytes, 0);
  EXPECT_EQ(scene.with(&Scene::outLayout, Layout{.blockBytes = 16 * mebibyte}).plan().why.rung,
            Rung::disjoint);
  const LaunchPlan cyclic = scene.with(&Scene::outLayout, Layout{.blockBytes = 8 * mebibyte}).plan();
  ASSERT_EQ(cyclic.routes.size(), 1);
  EXPECT_EQ(cyclic.routes[0].owners[1].written.runs(),
            RangeSet::unionOf({{outArray + 8 * mebibyte, outArray + 16 * mebibyte},
                               {outArray + 40 * mebibyte, outArray + 48 * mebibyte}}));
}

// Which of the plans each of so many launches takes, if the data lies so before each.
std::vector<std::uint32_t> devicesOverTime(const Scene& scene, int launches, std::vector<StridedSet> held,
                                           bool staysPut) {
  const std::vector<LaunchPlan> plans = scene.plans();
  Habit habit;
  std::vector<std::uint32_t> devices;
  while (std::ssize(devices) < launches) {
    const LaunchPlan& plan = plans[habit.choose(
        plans, [&](const LaunchPlan& each) { return secondsToGather(each, held, scene.devices()); })];
    devices.push_back(plan.why.devices);
    for (int device = 0; staysPut && device < scene.deviceCount; ++device)
      held[device] = touchedOn(plan, device);
  }
  return devices;
}

TEST(Habit, GoesWhereTheDataIsAndMovesItOnlyForALaunchThatIsRepeated) {
  const Scene scene = overVector("scale", 1 << 26).with(&Scene::mode, SplitMode::automatic);
  const std::vector onFirst{StridedSet(Range{inArray, inArray + scene.bytes}), {}, {}, {}};
  const std::vector<std::uint32_t> repeated = devicesOverTime(scene, 100, onFirst, true);
  EXPECT_EQ(repeated.front(), 1);
  EXPECT_EQ(repeated.back(), 4);
  EXPECT_TRUE(std::ranges::is_sorted(repeated));
  // Some other kernel gathers the data again each time.
  EXPECT_GE(std::ranges::count(devicesOverTime(scene, 100, onFirst, false), 1), 95);
}

TEST(Habit, CutsATransposeSoThatItReadsWhatEachDeviceHolds) {
  const Scene scene = overMatrix("transpose", 4096, 4096);
  const std::vector<LaunchPlan> plans = scene.plans();
  for (const int axis : {0, 1}) {
    std::vector<StridedSet> held;
    held.reserve(4);
    for (std::uint64_t device = 0; device < 4; ++device) {
      held.emplace_back(axis == 0
                            ? analysis::StridedRange{inArray + device * 4096, 4096, {{16384, 4096}}}
                            : analysis::StridedRange{inArray + device * 16 * mebibyte, 16 * mebibyte, {}});
    }
    const auto gather = [&](const LaunchPlan& plan) { return secondsToGather(plan, held, scene.devices()); };
    EXPECT_EQ(plans[Habit().choose(plans, gather)].why.tiles[axis], 4);
  }
}

// The costliest variant: cut by iteration if it can be, with a detour at every load and store.
std::string costliestVariant(const KernelForm& original) {
  const KernelForm& form = original.byIteration() != nullptr ? *original.byIteration() : original;
  Variant variant{.byIteration = &form != &original};
  for (ptx::Site site{form.kernel(), 0};
       site.instruction < form.module().functions[site.function].body.size(); ++site.instruction) {
    if (form.kindOf(site).routable) variant.detours.push_back({site, 0});
  }
  variant.leaveRoomFor(1024);
  return rewrite(original, variant).ptx;
}

TEST(Ptxas, AcceptsKernelsThatAreCutByIterationAndGoRemoteWithNoSpill) {
  for (std::uint32_t kernel = 0; kernel < kernels().functions.size(); ++kernel) {
    const std::string& name = kernels().functions[kernel].name;
    const test::Assembly::Resources resources =
        test::assemble(costliestVariant({kernels(), kernel})).kernels.at(name);
    EXPECT_EQ(resources.spilledBytes, 0) << name;
    EXPECT_LE(resources.registers, 64) << name;  // a block of 1024 threads fits
  }
}

TEST(Plan, LeavesRegistersForItsThreadBlockWhereItAddsCode) {
  const Scene scene = inStrides("saxpy", 1 << 24);
  EXPECT_EQ(scene.plan().variant.mostRegisters, 0);
  const Variant variant = scene.with(&Scene::block, ptx::Dim3{640}).plan().variant;
  const KernelForm form(kernels(), kernels().findFunction("saxpy").value());
  EXPECT_THAT(rewrite(form, variant).ptx, HasSubstr(".maxnreg 96"));  // 5 warps in each file of 16384
}

TEST(Ptxas, AcceptsTheKernelsThatMerge) {
  std::vector<Combiner> combiners{{.type = ptx::Type::b8},
                                  {.type = ptx::Type::b16},
                                  {.type = ptx::Type::b32},
                                  {.type = ptx::Type::b64},
                                  {.type = ptx::Type::b128}};
  const LaunchPlan plan = overVector("statistics", 1 << 16).plan();
  for (const LaunchPlan::Merge& merge : plan.merges) combiners.push_back(merge.combiner);
  for (const Combiner combiner : combiners)
    EXPECT_EQ(test::assemble(combinerPtx(combiner)).kernels.count("combine"), 1);
}

}  // namespace
}  // namespace adsm::partition
