// Launches of kernels that take (int* out, const int* in, int a, int b, int c).
#pragma once

#include <array>
#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include "libadsm/analysis/footprint.hpp"
#include "libadsm/ptx/ir.hpp"

namespace adsm::analysis {

std::string readFile(const std::string& path);

struct Launch {
  std::string kernel;
  ptx::Dim3 grid, block;
  std::array<int, 3> numbers{};
};
std::ostream& operator<<(std::ostream& stream, const Launch& launch);

struct Arguments {
  std::uint64_t out = 0, in = 0;
  std::array<int, 3> numbers{};
};

// Where the arrays are when no device runs the kernel.
inline constexpr std::uint64_t arenaBegin = 0x7000'0000'0000, arenaEnd = 0x7400'0000'0000;
inline constexpr std::uint64_t outArray = 0x7100'0000'0000, inArray = 0x7200'0000'0000;

Footprint footprintOf(const ptx::Module& module, const Launch& launch, const Box& box,
                      std::uint64_t out = outArray, std::uint64_t in = inArray);

// The thread blocks from `begin` up to `end` on one axis, and all on the others.
Box slab(const Launch& launch, int axis, std::uint32_t begin, std::uint32_t end);

// A set of bytes, as runs [first, second) that ascend and do not touch.
using Runs = std::vector<std::pair<std::uint64_t, std::uint64_t>>;
Runs united(Runs runs);
Runs runsOf(const std::vector<StridedRange>& ranges);  // fails the test unless they keep their promises
bool includes(const Runs& outer, const Runs& inner);

// Of the bounded accesses.
Runs mayRead(const Footprint& footprint);
Runs mayWrite(const Footprint& footprint);
Runs mustWrite(const Footprint& footprint);

}  // namespace adsm::analysis
