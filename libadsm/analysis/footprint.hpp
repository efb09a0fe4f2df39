// What a box of a kernel's thread blocks may read, may write and must write, for the arguments of one launch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "libadsm/ptx/dim3.hpp"
#include "libadsm/ptx/ir.hpp"

namespace adsm::analysis {

// The bytes start + i0*steps[0].stride + i1*steps[1].stride + ... + [0, length), for all i below the counts.
// Strides ascend, each count is at least 2, each stride exceeds `length`, and no address wraps around. In a
// Footprint each stride also covers all that the steps before it span. ranges.hpp joins those of several
// accesses.
struct StridedRange {
  struct Step {
    std::uint64_t stride = 0, count = 0;
    bool operator==(const Step&) const = default;
  };
  std::uint64_t start = 0, length = 0;
  std::vector<Step> steps;

  std::uint64_t end() const {
    std::uint64_t last = start + length;
    for (const Step& step : steps) last += step.stride * (step.count - 1);
    return last;
  }
  bool operator==(const StridedRange&) const = default;
};

// Thread blocks from `begin` up to, and not including, `end`, on each axis.
struct Box {
  ptx::Dim3 begin{0, 0, 0}, end;

  ptx::Dim3 extent() const { return {end.x - begin.x, end.y - begin.y, end.z - begin.z}; }
  bool operator==(const Box&) const = default;
};

struct LaunchValues {
  ptx::Dim3 grid, block;
  std::span<const std::byte> arguments;      // packed as ptx::parameterLayout says
  std::span<const std::uint64_t> variables;  // address of each of Module::variables; 0: private to the module
  std::uint64_t arenaBegin = 0, arenaEnd = 0;  // a 64-bit argument in here is a pointer to shared memory
};

// What one instruction does to global memory. Shared, local, param and constant memory are left out, and so
// are variables that are private to the module.
struct Access {
  enum class Knowledge : std::uint8_t {
    bounded,        // it stays inside `may`
    unknownOffset,  // some offset from one of `bases`; only for a site in the kernel's own body
    unknownBase,    // anywhere
  };

  ptx::Site site;
  bool reads = false, writes = false;  // an atomic does both
  Knowledge knowledge = Knowledge::unknownBase;
  // The bounds are only those of a value that is not known (a loaded 32-bit index, say), so they may be far
  // too wide. Only with `bases`, and for a site in the kernel's own body.
  bool loose = false;
  std::vector<std::uint64_t> bases;  // the pointers, from arguments or variables, that the address comes from
  std::vector<StridedRange> may;     // never too small
  std::vector<StridedRange> must;    // bytes that are certainly stored to, if the kernel does not fail
  // Rough counts, for the planner: how often the box's threads make it, and how often the outermost loop
  // around it goes round.
  double executions = 0, outerIterations = 1;
};

struct Footprint {
  std::vector<Access>
      accesses;             // a site that the box cannot reach is left out; a site may come more than once
  double instructions = 0;  // rough count of those that the box's threads execute, for the cost model
};

// What holds for every launch of a kernel, its callees included.
struct KernelTraits {
  bool communicates = false;  // has global atomics, fences, or volatile or ordered global accesses
  bool usesTextures = false;  // or surfaces
  // Where its texture objects lie in the packed arguments, if it does nothing with them but sample them, and
  // uses no others and no surface. Otherwise empty.
  std::vector<std::uint32_t> textureArguments;
  bool prints = false;
  std::string
      unsplittable;  // why its grid must stay whole whatever it touches (clusters, %smid...), or empty
  // One flag for each byte of the packed arguments: false if no footprint depends on that byte.
  std::vector<bool> relevantArguments;
};

// Immutable once built, so any thread may use it. `module` must outlive it. It never throws on a parsed
// module: what it does not understand, or cannot finish within its budget, it answers with "unknown".
class KernelAnalysis {
 public:
  KernelAnalysis(const ptx::Module& module, std::uint32_t kernel);
  ~KernelAnalysis();

  const KernelTraits& traits() const;
  Footprint footprint(const LaunchValues& launch, const Box& box) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace adsm::analysis
