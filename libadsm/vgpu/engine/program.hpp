// A translated kernel: C for its straight-line steps, and the tables by which the scheduler joins them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "libadsm/ptx/ir.hpp"
#include "libadsm/vgpu/engine/abi.h"
#include "libadsm/vgpu/engine/engine.hpp"

namespace adsm::vgpu {

using LaneMask = std::uint32_t;

// What happens to the lanes that a step returns. The others go on to Step::next.
enum class Exit : std::uint8_t {
  branch,         // to Step::target
  indexedBranch,  // to Step::targets[AdsmWarp::value]
  call,           // of the function Step::target
  indirectCall,   // of the function at the wide AdsmWarp::value
  return_,
  exit,
  trap,
  warpCollective,  // waits for AdsmWarp::members
  barrier,
};

// clang-format off
enum class Collective : std::uint8_t {
  sync, arrive, shuffle, all, any, uniform, ballot, count, matchAny, matchAll, elect,
  add, minSigned, minUnsigned, maxSigned, maxUnsigned, and_, or_, xor_,
};
// clang-format on

// A loop is taken to be waiting for another thread once its steps' `polling` adds up to this.
inline constexpr std::uint32_t pollingLimit = 1024;

inline constexpr std::uint32_t noStep = ~0U;

struct Step {
  AdsmStep code = nullptr;  // set when the compiled code is loaded; null if there is nothing to run
  std::uint32_t next = 0, target = 0;
  std::uint32_t polling = 0;
  Exit exit = Exit::branch;
  Collective collective = Collective::sync;
  bool usesGlobalMemory = false;
  // A barrier's number and thread count (0: all). If they vary, they are in AdsmWarp::selector and members.
  bool barrierVaries = false;
  std::uint32_t barrier = 0, barrierThreads = 0;
  std::uint32_t line = 0;  // of the exit, in the PTX
  std::vector<std::uint32_t> targets;
};

enum class Builtin : std::uint8_t { none, print, assertFail, allocate, free };

// Results and then parameters start a function's local memory, each aligned to this.
inline constexpr std::uint32_t slotAlignment = 16;

struct Routine {
  bool callable = false;
  Builtin builtin = Builtin::none;
  std::uint32_t entry = 0;      // a step
  std::uint32_t rowBytes = 0;   // registers of one warp
  std::uint32_t slotBytes = 0;  // results and parameters
  std::uint32_t frameBytes = 0;
  std::uint32_t extentBytes = 0;  // the frame, and the slots of any function that it calls
};

struct Program {
  std::string name;
  std::string source;  // defines `adsm_steps`: the code of each step, then that of the preamble
  bool checking = false;
  bool polls = false;
  bool spins = false;  // it polls where it may do so again and again
  std::uint32_t kernel = 0;
  // Within a function, a loop's steps are together, and only a loop's way back leads to an earlier step.
  std::vector<Step> steps;
  AdsmStep preamble = nullptr;    // fills in AdsmBlock::uniforms
  std::vector<Routine> routines;  // by index in the module
  std::uint32_t uniforms = 0;
  std::uint32_t argumentBytes = 0, variables = 0;  // what a launch must give
  std::uint32_t staticSharedBytes = 0, dynamicSharedOffset = 0;
  std::uint32_t stackBytes = 0, allocaBytes = 0;  // for each thread; alloca's part comes after the other
};

// Throws CompileError.
Program translate(const ptx::Module& module, std::uint32_t kernel, bool checking, bool observed = false,
                  bool counting = false);

struct AccessDescription {
  ptx::Space space = ptx::Space::generic;
  MemoryAccess::Kind kind = MemoryAccess::Kind::read;
  std::uint16_t size = 0;
};

inline std::uint32_t encodeAccess(AccessDescription access) {
  return static_cast<std::uint32_t>(access.space) << 24 | static_cast<std::uint32_t>(access.kind) << 16 |
         access.size;
}

inline AccessDescription decodeAccess(std::uint32_t code) {
  return {static_cast<ptx::Space>(code >> 24), static_cast<MemoryAccess::Kind>(code >> 16 & 0xff),
          static_cast<std::uint16_t>(code)};
}

constexpr std::uint64_t alignUp(std::uint64_t value, std::uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

}  // namespace adsm::vgpu
