// Holds footprints against the accesses that a virtual GPU really makes.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "libadsm/driver/driver.hpp"
#include "tests/analysis/harness.hpp"

namespace adsm::analysis {
namespace {

// Each pointer is in the middle of its allocation, so that an index may be negative.
constexpr std::size_t halfArray = 1 << 19;  // in elements
constexpr std::size_t filled = 4096;        // elements, from each pointer on, that start as small numbers

class Recorder {
 public:
  Recorder() : driver_(driver::Driver::openVirtual(VGPU_LIBRARY, {1, 0, 1 << 28, 1, 1})) {
    CUcontext context = nullptr;
    driver_->check(driver_->DevicePrimaryCtxRetain(&context, 0), "retain a context");
    driver_->check(driver_->CtxSetCurrent(context), "use the context");
    driver_->check(driver_->StreamCreateWithPriority(&stream_, CU_STREAM_NON_BLOCKING, 0), "create a stream");
    void* data = nullptr;
    driver_->check(driver_->MemHostAlloc(&data, filled * sizeof(int), 0), "allocate");
    data_ = static_cast<int*>(data);
    std::minstd_rand random(1);
    for (std::size_t index = 0; index < filled; ++index) data_[index] = static_cast<int>(random() % 200);
    for (CUdeviceptr& array : arrays_) driver_->check(driver_->MemAlloc(&array, bytes), "allocate");
  }

  std::uint64_t out() const { return arrays_[0] + bytes / 2; }
  std::uint64_t in() const { return arrays_[1] + bytes / 2; }
  bool holds(std::uint64_t address) const {
    return std::ranges::any_of(arrays_, [&](CUdeviceptr array) { return address - array < bytes; });
  }

  CUmodule load(const std::string& text) const {
    CUmodule module = nullptr;
    driver_->check(driver_->ModuleLoadDataEx(&module, text.c_str(), 0, nullptr, nullptr), "load a module");
    return module;
  }

  std::vector<adsmVirtualAccess> run(CUmodule module, Launch launch) {
    for (CUdeviceptr array : {out(), in()}) {
      driver_->check(driver_->MemcpyHtoDAsync(array, data_, filled * sizeof(int), stream_), "copy");
    }
    CUfunction function = nullptr;
    driver_->check(driver_->ModuleGetFunction(&function, module, launch.kernel.c_str()), "find the kernel");
    std::uint64_t pointers[] = {out(), in()};
    void* arguments[] = {&pointers[0], &pointers[1], &launch.numbers[0], &launch.numbers[1],
                         &launch.numbers[2]};

    const auto record = driver_->library().find<adsmVirtualRecordFunction>("adsmVirtualRecord");
    accesses_.clear();
    record([](const adsmVirtualAccess* access,
              void* self) { static_cast<Recorder*>(self)->accesses_.push_back(*access); },
           this);
    const auto [grid, block] = std::pair(launch.grid, launch.block);
    driver_->check(driver_->LaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, 0,
                                         stream_, arguments, nullptr),
                   "launch");
    driver_->check(driver_->StreamSynchronize(stream_), "run the kernel");
    record(nullptr, nullptr);
    return accesses_;
  }

 private:
  static constexpr std::size_t bytes = 2 * halfArray * sizeof(int);

  std::unique_ptr<driver::Driver> driver_;
  CUstream stream_ = nullptr;
  int* data_ = nullptr;
  std::array<CUdeviceptr, 2> arrays_{};
  std::vector<adsmVirtualAccess> accesses_;
};

Recorder& recorder() {
  static Recorder instance;
  return instance;
}

bool contains(const Box& box, const adsmVirtualAccess& access) {
  for (int axis = 0; axis < 3; ++axis) {
    if (access.threadBlock[axis] < box.begin[axis] || access.threadBlock[axis] >= box.end[axis]) return false;
  }
  return true;
}

// By arithmetic, since a loose range has too many runs to list.
bool contains(const StridedRange& range, std::uint64_t address) {
  if (address < range.start) return false;
  std::uint64_t offset = address - range.start;
  for (auto step = range.steps.rbegin(); step != range.steps.rend(); ++step) {
    offset -= std::min(offset / step->stride, step->count - 1) * step->stride;
  }
  return offset < range.length;
}

bool allows(const Access& access, std::uint64_t address) {
  constexpr std::uint64_t reach = halfArray * sizeof(int);
  const auto isNear = [&](std::uint64_t base) { return address + reach - base < 2 * reach; };
  if (!access.bases.empty() && std::ranges::none_of(access.bases, isNear)) return false;
  return access.knowledge != Access::Knowledge::bounded ||
         std::ranges::any_of(access.may, [&](const StridedRange& range) { return contains(range, address); });
}

bool allows(const Footprint& footprint, bool Access::* kind, const Runs& runs) {
  const Access* last = nullptr;  // it most likely allows the next byte too
  for (const auto& [begin, end] : runs) {
    for (std::uint64_t address = begin; address < end; ++address) {
      if (last != nullptr && allows(*last, address)) continue;
      const auto found = std::ranges::find_if(
          footprint.accesses, [&](const Access& each) { return each.*kind && allows(each, address); });
      if (found == footprint.accesses.end()) return false;
      last = &*found;
    }
  }
  return true;
}

// The whole grid, its two corners, and some boxes at random.
std::vector<Box> boxesOf(const ptx::Dim3& grid) {
  std::vector<Box> boxes{
      {{0, 0, 0}, grid}, {{0, 0, 0}, {1, 1, 1}}, {{grid.x - 1, grid.y - 1, grid.z - 1}, grid}};
  std::minstd_rand random(grid.volume());
  for (int count = 0; count < 3; ++count) {
    Box& box = boxes.emplace_back();
    for (int axis = 0; axis < 3; ++axis) {
      box.begin[axis] = random() % grid[axis];
      box.end[axis] = box.begin[axis] + 1 + random() % (grid[axis] - box.begin[axis]);
    }
  }
  return boxes;
}

class Checker {
 public:
  explicit Checker(const std::string& text) : module_(ptx::parse(text)), loaded_(recorder().load(text)) {}

  const ptx::Module& module() const { return module_; }

  // With `exact`, the footprint must also hold no byte that was not touched, and each written byte is a must.
  void check(const Launch& launch, bool exact) {
    SCOPED_TRACE(testing::Message() << launch);
    const std::vector<adsmVirtualAccess> accesses = recorder().run(loaded_, launch);
    for (const Box& box : boxesOf(launch.grid)) {
      SCOPED_TRACE(testing::Message()
                   << "box from " << box.begin.x << ',' << box.begin.y << ',' << box.begin.z << " to "
                   << box.end.x << ',' << box.end.y << ',' << box.end.z);
      Runs read, written;
      for (const adsmVirtualAccess& access : accesses) {
        if (!contains(box, access) || !recorder().holds(access.address))
          continue;  // or it is the module's own
        if (access.reads != 0) read.emplace_back(access.address, access.address + access.size);
        if (access.writes != 0) written.emplace_back(access.address, access.address + access.size);
      }
      compare(footprintOf(module_, launch, box, recorder().out(), recorder().in()), united(read),
              united(written), exact);
    }
  }

  std::size_t boxesThatWrite = 0, boxesWithMust = 0, boxesWithExactMust = 0;

 private:
  void compare(const Footprint& footprint, const Runs& read, const Runs& written, bool exact) {
    const Runs must = mustWrite(footprint);
    EXPECT_TRUE(allows(footprint, &Access::reads, read)) << "a read lies outside the footprint";
    EXPECT_TRUE(allows(footprint, &Access::writes, written)) << "a write lies outside the footprint";
    EXPECT_TRUE(includes(written, must)) << "a must-write byte was not written";
    boxesThatWrite += !written.empty();
    boxesWithMust += !must.empty();
    boxesWithExactMust += !must.empty() && must == written;
    if (!exact) return;
    EXPECT_EQ(mayRead(footprint), read);
    EXPECT_EQ(mayWrite(footprint), written);
    EXPECT_EQ(must, written);
  }

  ptx::Module module_;
  CUmodule loaded_;
};

// Grids are ragged wherever the kernel has a guard.
const std::vector<Launch> exactLaunches{
    {"vectorAdd", {7}, {48}, {300}},
    {"vectorAdd", {7}, {48}, {-1}},
    {"interiorStencil", {5, 4}, {8, 6}, {37, 21}},
    {"interiorStencil", {2, 2}, {8, 6}, {2, 9}},
    {"boundaryStencil", {5, 4}, {8, 6}, {37, 21}},
    {"boundaryStencil", {5, 4}, {8, 6}, {33, 19}},
    {"clampedStencil", {5, 4}, {8, 6}, {37, 21}},
    {"linearStencil", {17}, {48}, {37, 21}},
    {"stencil3d", {3, 3, 4}, {4, 3, 2}, {11, 8, 7}},
    {"periodicBySelect", {7}, {48}, {300}},
    {"periodicByModulo", {7}, {48}, {300}},
    {"unsignedRange", {7}, {48}},
    {"tiledProduct", {3, 4}, {8, 8}, {27, 19, 45}},
    {"copyRows", {3}, {16}, {41, 23}},
    {"copyRows", {3}, {16}, {41, 3}},
    {"copyRows", {3}, {16}, {41, 0}},
    {"copyColumns", {3}, {16}, {41, 22}},
    {"copyColumns", {3}, {16}, {41, -4}},
    {"gridStride", {5}, {24}, {1001}},
    {"gridStride", {5}, {24}, {50}},
    {"gridStrideUnrolled", {5}, {24}, {1001}},
    {"gridStrideUnrolled", {5}, {24}, {1400}},
    {"gridStrideWide", {5}, {24}, {1001}},
    {"gridStrideMixed", {5}, {24}, {1001}},
    {"rowPerBlock", {5}, {24}, {101}},
    {"countDown", {3}, {16}, {0, 13}},
    {"inclusiveBounds", {3}, {16}, {70, 190}},
    {"nestedPointer", {3}, {16}, {5, 7}},
    {"convolution", {3, 3}, {8, 6}, {21, 17, 2}},
    {"transposeByDivision", {17}, {48}, {37, 21}},
    {"wideDivision", {9}, {48}, {37, 50}},
    {"magicSigned", {9}, {48}, {128}},
    {"magicUnsigned", {9}, {48}, {128}},
    {"magicWide", {9}, {48}, {128}},
    {"shiftAndMask", {9}, {48}, {32}},
    {"butterfly", {9}, {48}, {32}},
    {"oddElements", {3}, {48}},
    {"reverse", {7}, {48}, {300}},
    {"insertedBits", {7}, {48}},
    {"narrowMultiply", {7}, {48}, {5}},
    {"wrapsAround", {7}, {48}, {-70}},
    {"linearVolume", {14}, {48}, {11, 8, 7}},
    {"permuteAxes", {14}, {48}, {11, 8, 7}},
    {"gridStride2d", {2, 3}, {8, 2}, {37, 21}},
    {"marching", {3, 3}, {4, 3}, {11, 8, 9}},
    {"haloTile", {5, 3}, {8, 8}, {37, 21}},
    {"bitonicStep", {8}, {32}, {16}},
    {"bitonicStep", {8}, {32}, {64}},
    {"warpPerRow", {4}, {64}, {150, 7}},
    {"chunkPerThread", {3}, {16}, {500, 11}},
    {"endPointer", {3}, {16}, {11}},
    {"escapeTime", {5, 4}, {8, 6}, {37, 21, 20}},
    {"periodicPlane", {5, 4}, {8, 6}, {37, 21}},
    {"clampedWindow", {3, 3}, {8, 6}, {21, 17, 2}},
    {"pairwiseSum", {3}, {32}, {1001}},
    {"oneField", {3}, {48}},
    {"vectorCopy", {7}, {48}, {300}},
    {"pitched", {5, 4}, {8, 6}, {37, 21, 128}},
    {"chosenArray", {7}, {48}, {3}},
    {"calls", {7}, {48}, {300, 1000}},
    {"reports", {2}, {16}, {1}},
};

const std::vector<Launch> otherLaunches{
    {"returnOnData", {7}, {48}, {300}},
    {"branchOnData", {7}, {48}, {1000}},
    {"triangle", {3}, {16}, {64}},
    {"breakOnData", {3}, {16}, {9}},
    {"halving", {3}, {64}},
    {"doubling", {3}, {64}},
    {"throughFloat", {7}, {48}, {11}},
    {"throughFloat", {7}, {48}, {-3}},
    {"wrapsInLoop", {2}, {8}, {250, 5}},
    {"gather", {3}, {48}},
    {"gatherWide", {3}, {48}},
    {"clampedGather", {3}, {48}, {90}},
    {"histogram", {3}, {48}},
    {"sparseRows", {3}, {16}},
    {"loadedPointer", {3}, {16}, {1000}},
    {"swapsPointers", {3}, {16}, {3}},
    {"recurses", {3}, {16}, {4}},
    {"gridStrideRows", {5}, {24}, {37, 21, 40}},
};

TEST(Recorded, RegularKernelsHaveExactFootprints) {
  Checker checker(readFile(PTX_FOLDER "/kernels.ptx"));
  for (const Launch& launch : exactLaunches) checker.check(launch, true);
}

TEST(Recorded, IrregularKernelsStayInsideTheirFootprints) {
  Checker checker(readFile(PTX_FOLDER "/kernels.ptx"));
  for (const Launch& launch : otherLaunches) checker.check(launch, false);
}

// With -G nothing is inlined, and every pointer is generic.
TEST(Recorded, DebugBuildsStayInsideTheirFootprints) {
  Checker checker(readFile(PTX_FOLDER "/kernels_debug.ptx"));
  for (const auto* launches : {&exactLaunches, &otherLaunches}) {
    for (const Launch& launch : *launches) checker.check(launch, false);
  }
  EXPECT_GT(checker.boxesWithMust, checker.boxesThatWrite / 2);
}

// GENERATED_PTX names another module, made from the output of generate_kernels, for a longer run.
TEST(Recorded, GeneratedKernelsStayInsideTheirFootprints) {
  const char* other = std::getenv("GENERATED_PTX");
  Checker checker(readFile(other != nullptr ? other : PTX_FOLDER "/generated.ptx"));
  std::minstd_rand random(1);
  const auto upTo = [&](std::uint32_t most) { return static_cast<std::uint32_t>(1 + random() % most); };
  const auto number = [&] { return static_cast<int>(upTo(random() % 2 == 0 ? 9 : 40)) - 2; };
  for (const ptx::Function& function : checker.module().functions) {
    for (int count = 0; function.isKernel && count < 4; ++count) {
      checker.check({function.name,
                     {upTo(5), upTo(3), upTo(2)},
                     {upTo(16), upTo(3), upTo(2)},
                     {number(), number(), number()}},
                    false);
    }
  }
  std::cout << checker.boxesThatWrite << " boxes write; " << checker.boxesWithMust
            << " have must-writes, and " << checker.boxesWithExactMust << " have no other writes\n";
  EXPECT_GT(checker.boxesWithMust, checker.boxesThatWrite / 2);  // "unknown" throughout would be sound too
}

}  // namespace
}  // namespace adsm::analysis
