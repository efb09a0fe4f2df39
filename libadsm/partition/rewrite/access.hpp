// Which operands of an instruction are addresses that may lie in the arena, and how much it touches there.
#pragma once

#include "libadsm/partition/rewrite/editor.hpp"

namespace adsm::partition {

// Positions of the [address] operands that are in global or generic space. An instruction that nobody has
// heard of is judged by the state spaces that it names.
std::vector<std::size_t> globalAddressPositions(const ptx::Instruction& instruction);

// The number of bytes from its address to the end of what it touches: an integer or a 64-bit register. The
// instruction must be checkable.
ptx::Operand emitAccessSize(Editor& editor, const ptx::Instruction& instruction);

}  // namespace adsm::partition
