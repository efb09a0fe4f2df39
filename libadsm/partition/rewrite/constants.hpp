// A .const variable has two addresses: one in the constant bank of each loaded module, and its generic
// address, which is its home in the arena. So a pointer to it can be stored, and be used by any kernel on any
// device.
#pragma once

#include "libadsm/partition/rewrite/editor.hpp"

namespace adsm::partition {

struct ConstantHomes {
  ptx::Operand variable;  // in the rewritten module
  ptx::Operand home;      // a register that holds its address in the arena
  std::uint64_t size = 0;
};

// Whether it is cvta.const, cvta.to.const or isspacep.const, on a 64-bit register.
bool crossesConstantSpace(const ptx::Function& function, const ptx::Instruction& instruction);

// Emits such an instruction, for an address that may lie in any of these variables, or in none.
void emitConstantCrossing(Editor& editor, ptx::Instruction instruction,
                          const std::vector<ConstantHomes>& constants);

}  // namespace adsm::partition
