// Decides whether a mapped region gains from the GPUs, and runs it.
#include <fmt/format.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "libadsm/map/arrays.hpp"
#include "libadsm/runtime/context.hpp"
#include "libadsm/runtime/embedded.hpp"
#include "os/signals.hpp"

namespace adsm::map {
namespace {

// Round figures, in seconds. They have not been tuned on a real GPU.
constexpr double hostOperation = 0.3e-9;
constexpr double threadOperation = 5e-9;
constexpr double launchOverhead = 6e-6;
constexpr double regionOverhead = 60e-6;
constexpr double copiedByte = 1 / 10e9;
constexpr double threadsAtOnce = 20000;
// A longer region is waited for, so that the program's own timers are right. A shorter one would pay for
// that.
constexpr double worthWaitingFor = 2e-3;

enum Pass : int { before, counting, running };

struct Run {
  Arrays arrays;
  bool waits = false;
  int programErrno = 0;
};

// The program has no way to be told, and its arrays may be half written.
[[noreturn]] void fail(const adsmMapRegion& region, const std::exception& error) {
  os::say(fmt::format("the loops at {} failed: {}", region.name, error.what()).c_str());
  std::exit(EXIT_FAILURE);
}

bool alwaysMaps() {
  static const bool always =
      runtime::Session(runtime::Session::Needs::memory)->settings.split == partition::SplitMode::always;
  return always;
}

double secondsOnHost(const adsmMapRegion& region) {
  double work = 0;
  for (const adsmMapLoad& load : std::span(region.loads, region.kernelCount)) work += load.work;
  return work * hostOperation;
}

double secondsInKernels(const adsmMapRegion& region) {
  double seconds = 0;
  for (const adsmMapLoad& load : std::span(region.loads, region.kernelCount)) {
    if (load.launches != 0)
      seconds += load.work * threadOperation / std::min(load.threads / load.launches, threadsAtOnce);
  }
  return seconds;
}

// Two threads may both load it, which only wastes a little memory.
void loadKernels(const adsmMapRegion& region) {
  const std::atomic_ref module(region.module->loaded);
  if (module == nullptr) {
    const std::span text(region.module->ptx, std::strlen(region.module->ptx));
    module = runtime::registerModule(region.module->name, std::as_bytes(text));
  }
  for (adsmMapKernel& kernel : std::span(region.kernels, region.kernelCount)) {
    for (adsmMapVariant* variant : {&kernel.usual, &kernel.small}) {
      const std::atomic_ref loaded(variant->loaded);
      if (variant->name != nullptr && loaded == nullptr)
        loaded = runtime::findKernel(static_cast<runtime::Module*>(module.load()), variant->name);
    }
  }
}

bool startCounting(adsmMapRegion& region) {
  if (!alwaysMaps())
    std::atomic_ref(region.module->leastWork) = static_cast<long>(regionOverhead / hostOperation);
  region.secondsLeft = secondsOnHost(region) - regionOverhead;
  return region.secondsLeft > 0 || alwaysMaps();
}

bool startRunning(adsmMapRegion& region, int programErrno) {
  const auto gains = [&](double seconds) { return (region.secondsLeft -= seconds) > 0 || alwaysMaps(); };
  const double inKernels = secondsInKernels(region);
  if (!gains(inKernels) || runtime::startedContext() == nullptr) return false;
  auto run = std::make_unique<Run>(Arrays({region.arrays, static_cast<std::size_t>(region.arrayCount)}),
                                   inKernels > worthWaitingFor, programErrno);
  if (!run->arrays.areDistinct() || !gains(run->arrays.shareInPlace() * copiedByte)) return false;
  loadKernels(region);
  if (!run->arrays.copyIn()) return false;
  region.state = run.release();
  return true;
}

// Rows of 32 threads, so that a warp's accesses coalesce; and fewer threads if that makes more thread blocks.
ptx::Dim3 blockFor(const std::array<std::uint64_t, 3>& points) {
  constexpr std::uint64_t warp = 32, most = 256, enoughBlocks = 256, deepest = 64;
  const double all =
      static_cast<double>(points[0]) * static_cast<double>(points[1]) * static_cast<double>(points[2]);
  const std::uint64_t threads =
      std::bit_floor(static_cast<std::uint64_t>(std::clamp<double>(all / enoughBlocks, warp, most)));
  const std::uint64_t y =
      std::min(std::bit_ceil(points[1]), threads / std::min(std::bit_ceil(points[0]), warp));
  const std::uint64_t z = std::min(
      {std::bit_ceil(points[2]), threads / y / std::min(std::bit_ceil(points[0]), threads / y), deepest});
  return {static_cast<unsigned>(threads / y / z), static_cast<unsigned>(y), static_cast<unsigned>(z)};
}

adsmMapVariant& variantFor(adsmMapKernel& kernel, const adsmMapSpan* points) {
  constexpr double enoughTiles = 32;
  if (kernel.small.name == nullptr) return kernel.usual;
  double tiles = 1;
  for (int axis = 0; axis < 3; ++axis)
    tiles *= static_cast<double>(points[axis].last - points[axis].first + 1) / kernel.usual.tile[axis];
  return tiles < enoughTiles ? kernel.small : kernel.usual;
}

void launch(adsmMapVariant& kernel, adsmMapSpan* points, void** arguments) {
  constexpr std::array<long, 3> largestGrid = {INT32_MAX, 65535, 65535};
  const auto count = [&](int axis) {
    return static_cast<std::uint64_t>(points[axis].last - points[axis].first + 1);
  };
  const auto shape = [](const auto& sizes) {
    return ptx::Dim3{static_cast<unsigned>(sizes[0]), static_cast<unsigned>(sizes[1]),
                     static_cast<unsigned>(sizes[2])};
  };
  const bool isTiled = kernel.block[0] != 0;
  const ptx::Dim3 block = isTiled ? shape(kernel.block) : blockFor({count(0), count(1), count(2)});
  const ptx::Dim3 tile = isTiled ? shape(kernel.tile) : block;

  // A warp's accesses are cheaper if they start where a row does. Kernels check each point themselves.
  constexpr long warp = 32, wide = 8 * warp;
  if (count(0) >= wide) points[0].first &= -warp;

  // More points than a grid can hold take several launches. They go in the order of the digits of a number.
  const std::array<long, 3> origin = {points[0].first, points[1].first, points[2].first};
  for (int carried = 0; carried < 3;) {
    std::array<long, 3> grid{};
    for (int axis = 0; axis < 3; ++axis)
      grid[axis] =
          std::min(static_cast<long>((count(axis) + tile[axis] - 1) / tile[axis]), largestGrid[axis]);
    runtime::launch({std::atomic_ref(kernel.loaded), shape(grid), block, arguments});
    for (carried = 0; carried < 3; ++carried) {
      points[carried].first += grid[carried] * tile[carried];
      if (points[carried].first <= points[carried].last) break;
      points[carried].first = origin[carried];
    }
  }
}

}  // namespace
}  // namespace adsm::map

int adsmMapNextPass(adsmMapRegion* region) try {
  using namespace adsm::map;
  int programErrno = errno;
  bool goesOn = false;
  if (region->pass == before) {
    goesOn = startCounting(*region);
  } else if (region->pass == counting) {
    goesOn = startRunning(*region, programErrno);
  } else {
    const std::unique_ptr<Run> run(static_cast<Run*>(region->state));
    if (run->waits) adsm::runtime::synchronizeStream(nullptr);
    run->arrays.copyOut();
    programErrno = run->programErrno;
    region->ran = 1;
  }
  ++region->pass;
  errno = programErrno;
  return static_cast<int>(goesOn);
} catch (const std::exception& error) {
  adsm::map::fail(*region, error);
}

int adsmMapLaunch(adsmMapRegion* region, int kernel, adsmMapSpan* points, void** arguments) try {
  using namespace adsm::map;
  double threads = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if (points[axis].first > points[axis].last) return 1;
    threads *= static_cast<double>(points[axis].last - points[axis].first + 1);
  }
  if (region->pass == running) {
    launch(variantFor(region->kernels[kernel], points), points, arguments);
    return 1;
  }
  region->loads[kernel].launches += 1;
  region->loads[kernel].threads += threads;
  region->secondsLeft -= launchOverhead;
  return static_cast<int>(region->secondsLeft > 0 || alwaysMaps());
} catch (const std::exception& error) {
  adsm::map::fail(*region, error);
}
