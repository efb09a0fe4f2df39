// Finds how addresses derive from one another, so that the arena test can be made once, where a pointer
// enters, and not at each access.
#pragma once

#include <bitset>

#include "libadsm/ptx/ir.hpp"

namespace adsm::partition {

struct PointerFlow {
  enum class Role : std::uint8_t {
    none,
    base,        // yields a value that needs the test before it is used as an address
    fixedBase,   // yields a pointer to shared, local or constant memory
    derivation,  // yields one of its operands that is a pointer, plus an offset
  };
  struct Step {
    Role role = Role::none;
    std::bitset<4> sources;  // of a derivation: the positions of the operands that are pointers
  };

  // For each register: every instruction that writes it has one of the roles.
  std::vector<bool> isPointer;
  // For each instruction; its role is none unless its result, operands[0], is such a register.
  std::vector<Step> steps;
};

PointerFlow tracePointers(const ptx::Function& function);

// Marks all that the marked registers lead to, where edges[a] lists the registers that a leads to.
using RegisterGraph = std::vector<std::vector<std::uint32_t>>;
void spread(std::vector<bool>& marked, const RegisterGraph& edges);

}  // namespace adsm::partition
