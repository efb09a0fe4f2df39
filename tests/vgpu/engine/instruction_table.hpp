// Runs each instruction of a table on many operands, and compares the results with the host's.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace adsm::vgpu::test {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

struct Operands {
  u64 a, b, c;
};

enum class Result : u8 { exact, half, brain, single, real };  // for the floating-point ones, any NaN will do

struct InstructionCase {
  // It reads a16, a32 and a64 (the low bits of a), the same of b and c, and the predicate cp (bit 0 of c). It
  // writes one of x16, x32, x64 and xp. It may use t32, t64 and tp as it likes.
  const char* ptx;
  u64 (*expected)(u64 a, u64 b, u64 c);
  Result result = Result::exact;
};

// Every pair of these values, with a few third ones, and then seeded values of all sizes.
std::vector<Operands> operandsFrom(const std::vector<u64>& edges);

void checkInstructions(std::span<const InstructionCase> cases, const std::vector<Operands>& operands,
                       bool checking);

// Each case names an operation and a type, such as "min.s32". It is run as an atomic on a cell that holds a,
// with the operands b and c, in each space that the cell can be reached through. Its result is what the cell
// then holds, and it must return a.
void checkAtomics(std::span<const InstructionCase> cases, const std::vector<Operands>& operands,
                  bool checking);

}  // namespace adsm::vgpu::test

#define GIVES(...) \
  []([[maybe_unused]] u64 a, [[maybe_unused]] u64 b, [[maybe_unused]] u64 c) -> u64 { return __VA_ARGS__; }
