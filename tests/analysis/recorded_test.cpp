// Holds footprints against the accesses that a virtual GPU really makes, and split launches against its
// results.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <random>

#include "libadsm/driver/driver.hpp"
#include "os/command.hpp"
#include "os/private_folder.hpp"
#include "tests/analysis/generated.hpp"
#include "tests/analysis/harness.hpp"

namespace adsm::analysis {
namespace {

// Each pointer is in the middle of its allocation, so that an index may be negative.
constexpr std::size_t halfArray = generatedElements, halfBytes = halfArray * sizeof(int);

class Recorder {
 public:
  Recorder() : driver_(driver::Driver::openVirtual(VGPU_LIBRARY, {1, 0, 1 << 28, 1, 1})) {
    CUcontext context = nullptr;
    driver_->check(driver_->DevicePrimaryCtxRetain(&context, 0), "retain a context");
    driver_->check(driver_->CtxSetCurrent(context), "use the context");
    driver_->check(driver_->StreamCreateWithPriority(&stream_, CU_STREAM_NON_BLOCKING, 0), "create a stream");
    for (int** pinned : {&in_, &out_, &result_})
      driver_->check(driver_->MemHostAlloc(reinterpret_cast<void**>(pinned), halfBytes, 0), "allocate");
    std::ranges::copy(initialIn(), in_);
    std::ranges::copy(initialOut(), out_);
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

  // For generated kernels. Others find small numbers in both arrays, and use only their first elements.
  void prepare(int teams) {
    in_[teamsAt] = teams;
    driver_->check(driver_->MemcpyHtoDAsync(in(), in_, halfBytes, stream_), "copy");
    driver_->check(driver_->MemcpyHtoDAsync(out(), out_, halfBytes, stream_), "copy");
  }
  void prepare() {
    for (CUdeviceptr array : {out(), in()})
      driver_->check(driver_->MemcpyHtoDAsync(array, in_, teamsAt * sizeof(int), stream_), "copy");
  }

  // The elements of `out` that no longer hold what `prepare(teams)` put there.
  std::map<int, int> changes() {
    driver_->check(driver_->MemcpyDtoHAsync(result_, out(), halfBytes, stream_), "copy");
    driver_->check(driver_->StreamSynchronize(stream_), "copy");
    std::map<int, int> changed;
    constexpr int piece = 256;
    for (int start = 0; start < generatedElements; start += piece) {
      if (std::memcmp(result_ + start, out_ + start, piece * sizeof(int)) == 0) continue;
      for (int index = start; index < start + piece; ++index) {
        if (result_[index] != out_[index]) changed[index] = result_[index];
      }
    }
    return changed;
  }

  std::uint64_t outFor(const Launch& launch) const {
    return out() + outOffsetOf(launch.kernel) * sizeof(int);
  }

  std::vector<adsmVirtualAccess> run(CUmodule module, Launch launch) {
    CUfunction function = nullptr;
    driver_->check(driver_->ModuleGetFunction(&function, module, launch.kernel.c_str()), "find the kernel");
    std::uint64_t pointers[] = {outFor(launch), in()};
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
  static constexpr std::size_t bytes = 2 * halfBytes;

  std::unique_ptr<driver::Driver> driver_;
  CUstream stream_ = nullptr;
  int *in_ = nullptr, *out_ = nullptr, *result_ = nullptr;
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
  const auto isNear = [&](std::uint64_t base) { return address + halfBytes - base < 2 * halfBytes; };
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
    recorder().prepare();
    checkPrepared(launch, exact);
  }

  // Checks a generated kernel, and returns its line for run_generated.
  std::string checkGenerated(const Launch& launch) {
    recorder().prepare(firstTeam);
    checkPrepared(launch, false);
    std::map<int, int> first = recorder().changes();
    recorder().prepare(secondTeam);
    recorder().run(loaded_, launch);
    std::map<int, int> second = recorder().changes();
    first.insert(second.begin(), second.end());
    second.insert(first.begin(), first.end());

    std::ostringstream line;
    line << launch.kernel;
    for (const ptx::Dim3& extent : {launch.grid, launch.block})
      line << ' ' << extent.x << ' ' << extent.y << ' ' << extent.z;
    for (const int number : launch.numbers) line << ' ' << number;
    for (const auto& [index, value] : first) line << ' ' << index << ' ' << value << ' ' << second[index];
    return line.str();
  }

  std::size_t boxesThatWrite = 0, boxesWithMust = 0, boxesWithExactMust = 0;

 private:
  void checkPrepared(const Launch& launch, bool exact) {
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
      compare(footprintOf(module_, launch, box, recorder().outFor(launch), recorder().in()), united(read),
              united(written), exact);
    }
  }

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

Launch randomLaunch(const std::string& kernel, std::minstd_rand& random) {
  const auto upTo = [&](std::uint32_t most) { return static_cast<std::uint32_t>(1 + random() % most); };
  const auto number = [&] { return static_cast<int>(upTo(random() % 2 == 0 ? 9 : 40)) - 2; };
  const std::array numbers{number(), number(), number()};
  if (random() % 3 == 0) return {kernel, {1 + upTo(15)}, {upTo(5)}, numbers};
  return {kernel, {upTo(5), upTo(3), upTo(2)}, {upTo(16), upTo(3), upTo(2)}, numbers};
}

// GENERATED_PTX names another module, made from the output of generate_kernels, for a longer run.
TEST(Recorded, GeneratedKernelsStayInsideTheirFootprintsAndGiveTheSameResultsWhenSplit) {
  const char* other = std::getenv("GENERATED_PTX");
  const std::string path = other != nullptr ? other : PTX_FOLDER "/generated.ptx";
  Checker checker(readFile(path));
  std::minstd_rand random(checker.module().functions.back().body.size());
  std::map<std::pair<int, bool>, std::string> cases;  // by devices and peer access
  bool peerAccess = false;
  for (const ptx::Function& function : checker.module().functions) {
    if (!function.isKernel) continue;
    for (const int devices : {2, 3, 4, 8}) {
      peerAccess =
          peerAccess != (devices != 2);  // an odd number of changes, so the next kernel gets the others
      cases[{devices, peerAccess}] += checker.checkGenerated(randomLaunch(function.name, random)) + '\n';
    }
  }

  const os::ScratchFolder scratch(testing::TempDir());
  const std::string file = scratch.path() / "cases";
  int launches = 0, split = 0;
  for (const auto& [machine, lines] : cases) {
    std::ofstream(file) << lines;
    const os::Command command{"env",
                              "ADSM_DEVICES=virtual:" + std::to_string(machine.first),
                              machine.second ? "ADSM_VIRTUAL_PEER_ACCESS=on" : "ADSM_VIRTUAL_PEER_ACCESS=off",
                              "ADSM_VIRTUAL_CHECK=1",
                              "ADSM_SPLIT=always",
                              RUN_GENERATED,
                              path,
                              file};
    const os::Completion run = os::runToCompletion(command);
    EXPECT_TRUE(run.succeeded) << command[1] << ' ' << command[2] << '\n' << run.output;
    int all = 0, some = 0;
    std::string word;
    std::istringstream(run.output) >> all >> word >> some;
    launches += all;
    split += some;
  }

  std::cout << checker.boxesThatWrite << " boxes write; " << checker.boxesWithMust
            << " have must-writes, and " << checker.boxesWithExactMust << " have no other writes\n"
            << launches << " launches, " << split << " split\n";
  // "Unknown" and one device throughout would be right too.
  EXPECT_GT(checker.boxesWithMust, checker.boxesThatWrite / 2);
  EXPECT_GT(split, launches / 2);
}

}  // namespace
}  // namespace adsm::analysis
