// What instructions do beyond their registers.
#pragma once

#include <cstdint>
#include <optional>

#include "libadsm/analysis/footprint.hpp"
#include "libadsm/ptx/ir.hpp"

namespace adsm::analysis {

struct MemoryEffect {
  bool reads = false, writes = false;
  bool overwrites = false;                // it stores to each of its bytes
  const ptx::Operand* address = nullptr;  // null if it may touch anything
  unsigned size = 0;
};

bool isTexture(ptx::Opcode opcode);  // or surface

// None if the instruction cannot touch global memory through a pointer. What a defined callee does is not
// included.
std::optional<MemoryEffect> memoryEffectOf(const ptx::Module& module, const ptx::Instruction& instruction);

// The functions that a module may call without defining them, and whose effects are known.
enum class Builtin : std::uint8_t { none, print, assertion };
Builtin builtinOf(const ptx::Function& function);

// All but `relevantArguments`.
KernelTraits traitsOf(const ptx::Module& module, std::uint32_t kernel, const ptx::Reach& reach);

}  // namespace adsm::analysis
