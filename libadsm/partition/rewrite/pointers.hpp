// Finds the registers that always hold a known pointer plus some offset, so that the arena test can be made
// once, where the pointer enters, and not at each access.
#pragma once

#include "libadsm/ptx/ir.hpp"

namespace adsm::partition {

struct PointerFlow {
  enum class Role : std::uint8_t {
    none,
    base,        // yields a pointer that may be in the arena
    fixedBase,   // yields a pointer to shared, local or constant memory
    derivation,  // yields one of its operands that is a pointer, plus an offset
  };

  // For each register: every instruction that writes it has one of the roles.
  std::vector<bool> isPointer;
  // For each instruction; none unless its result, operands[0], is such a register.
  std::vector<Role> roles;
};

PointerFlow tracePointers(const ptx::Function& function);

// Marks all that the marked registers lead to, where edges[a] lists the registers that a leads to.
using RegisterGraph = std::vector<std::vector<std::uint32_t>>;
void spread(std::vector<bool>& marked, const RegisterGraph& edges);

}  // namespace adsm::partition
