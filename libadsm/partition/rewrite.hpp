// Turns a kernel into one that runs on a device's window of the arena, and as any box of its grid.
//
// A pointer's value stays the host address everywhere. The window's offset is added only where an address in
// the arena is used. Other addresses (pinned host memory, ordinary device memory, shared, local) pass
// unchanged.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "libadsm/ptx/dim3.hpp"
#include "libadsm/ptx/ir.hpp"

namespace adsm::partition {

// An access that must be shown, at run time, to lie inside one of some Bounds. An address outside the arena
// passes.
struct RangeCheck {
  ptx::Site site;                    // in the kernel's own body
  std::vector<std::uint32_t> slots;  // indices of Bounds
  bool operator==(const RangeCheck&) const = default;
};

// Whether an instruction can be the site of a RangeCheck: a load, a store, an atomic, an asynchronous copy or
// a matrix load or store, in global or generic space.
bool isCheckable(const ptx::Instruction& instruction);

// A load or store in the kernel's own body that, inside one allocation, goes to the device that owns the
// address.
struct Detour {
  ptx::Site site;
  std::uint32_t slot = 0;  // the index of a RouteTable
  bool operator==(const Detour&) const = default;
};

// The rewritten kernel has one more parameter, aligned to 8: a SubGrid, then one Bounds for each slot of a
// check, then one RouteTable for each slot of a detour.
struct SubGrid {
  ptx::Dim3 firstBlock;  // added to %ctaid
  ptx::Dim3 grid;        // read in place of %nctaid
};
struct Bounds {
  std::uint64_t begin = 0, end = 0;  // host addresses
  bool operator==(const Bounds&) const = default;
};

// Block i of an allocation belongs to owner i % owners. The kernel divides by multiplying.
struct RouteTable {
  static constexpr unsigned unitBits = 7;  // it counts in units of 128 bytes, and a block has two or more
  static constexpr std::uint64_t largestAllocation = std::uint64_t{1} << (32 + unitBits);
  static constexpr std::size_t mostArgumentBytes = 16 << 10;  // of a kernel that has room for the tables

  // There are two or more owners. `starts` has, for each, the device address of `begin` in its window.
  RouteTable(std::uint64_t first, std::uint64_t size, std::uint64_t blockBytes,
             std::span<const std::uint64_t> starts);

  std::uint64_t begin, bytes, perBlock, owners, perOwners;
  std::array<std::uint64_t, 16> ownersBegin{};
};

// A thread that fails a RangeCheck fills this in, in pinned host memory, and traps.
struct MissReport {
  std::uint64_t tag = 0;      // Environment::tag, which is never 0
  std::uint64_t address = 0;  // the host address that it wanted
};

// The start of the rewritten module's variable `environmentName`, which the loader fills in once. The host
// address of each of RewrittenKernel::variables follows, 8 bytes each.
//
// The test is made on a pointer before offsets are added to it, and programs form `a - lo` and `end + 1`. So
// no allocation may lie near either end of the arena, and no other memory that kernels use may lie just
// outside it.
struct Environment {
  std::uint64_t arenaBegin = 0, arenaSize = 0;
  std::uint64_t windowOffset = 0;  // device address minus host address
  std::uint64_t missReport = 0;    // device address of a MissReport
  std::uint64_t tag = 0;
};
inline constexpr const char* environmentName = "adsm_environment";

struct RewrittenKernel {
  std::string ptx;  // a module with this kernel, under its own name, and what it reaches
  // Indices in the original module's variables:
  std::vector<std::uint32_t> variables;  // those whose addresses follow the Environment
  std::vector<std::uint32_t>
      constants;  // .const ones with a home in the arena, which the loader keeps up to date
};

// Whether a module's variable has its one logical copy in the arena: all in .global and .const space, except
// the compiler's own read-only data (string literals, tables of the maths library) that nothing outside can
// name.
bool livesInArena(const ptx::Module& module, std::uint32_t variable);

// A function's address as rewritten code knows it. It is the same on every device and in every kernel of a
// module.
std::uint64_t functionAddress(std::uint32_t function);

// Throws ptx::FormatError, naming the instruction, if the kernel uses an address in a way that cannot be
// rewritten.
RewrittenKernel rewrite(const ptx::Module& module, std::uint32_t kernel,
                        const std::vector<RangeCheck>& checks, const std::vector<Detour>& detours = {});

}  // namespace adsm::partition
