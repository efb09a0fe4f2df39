// How rewritten code reads its Environment.
#pragma once

#include "libadsm/partition/rewrite/editor.hpp"

namespace adsm::partition {

// The Environment is the first variable of a rewritten module. Code is emitted as if it were in .const space.
inline constexpr std::uint32_t environmentVariable = 0;

// `offset` is that of a field of Environment, or of an address after it.
ptx::Operand loadEnvironment(Editor& editor, std::size_t offset);
bool loadsVariableAddress(const ptx::Instruction& instruction);

// A predicate: whether the address lies in the arena.
ptx::Operand testInArena(Editor& editor, const ptx::Operand& address);

// Sets `result` to the address at which this device finds what `address` names.
void emitTranslation(Editor& editor, const ptx::Operand& result, const ptx::Operand& address);

// Gives the variable its size. If the program's own constants leave no room for it, moves it to .global
// space.
void finishEnvironment(ptx::Module& module, std::size_t addressCount);

}  // namespace adsm::partition
