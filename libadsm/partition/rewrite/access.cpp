#include "libadsm/partition/rewrite/access.hpp"

#include <algorithm>

#include "libadsm/partition/rewrite.hpp"
#include "libadsm/ptx/tile.hpp"

namespace adsm::partition {
namespace {

using ptx::Opcode;
using ptx::Operand;
using ptx::Space;
using ptx::Type;

// These have a handle or an address in tensor memory between their brackets.
bool takesHandle(const ptx::Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::tex:
    case Opcode::tld4:
    case Opcode::txq:
    case Opcode::suld:
    case Opcode::sust:
    case Opcode::suq: return true;
    default: return instruction.name == "sured" || instruction.name == "tcgen05";
  }
}

Operand widened(Editor& editor, const Operand& count) {
  return count.kind == Operand::Kind::reg ? editor.compute(Type::b64, "cvt.u64.u32", {count}) : count;
}

Operand emitTileSize(Editor& editor, const ptx::Instruction& instruction) {
  const ptx::Tile tile = *ptx::tileOf(instruction);
  const Operand stride = instruction.operands.size() > 2 ? instruction.operands[2] : integer(tile.length);
  return editor.compute(Type::b64, "mad.lo.s64",
                        {widened(editor, stride), integer((tile.lines - 1) * tile.elementSize),
                         integer(tile.length * tile.elementSize)});
}

// After its size, a copy may give a smaller number of bytes to read, or a predicate that says to read none.
Operand emitCopySize(Editor& editor, const ptx::Instruction& instruction) {
  const std::vector<Operand>& operands = instruction.operands;
  const std::size_t plainCount = instruction.has("L2::cache_hint") ? 4 : 3;
  if (instruction.has("bulk") || operands.size() <= plainCount) return widened(editor, operands[2]);
  const Operand& limit = operands[3];
  if (limit.kind != Operand::Kind::reg) return editor.compute(Type::b64, "mov.b64", {limit});
  if (editor.function().registers[limit.index].type != Type::pred) return widened(editor, limit);
  return editor.compute(Type::b64, "selp.b64", {integer(0), operands[2], limit});
}

}  // namespace

std::vector<std::size_t> globalAddressPositions(const ptx::Instruction& instruction) {
  std::vector<std::size_t> positions;
  for (std::size_t position = 0; position < instruction.operands.size(); ++position) {
    if (instruction.operands[position].kind == ptx::Operand::Kind::address) positions.push_back(position);
  }
  if (positions.empty() || takesHandle(instruction)) return {};

  std::vector<Space> spaces;
  for (const std::string& modifier : instruction.modifiers) {
    if (const auto space = ptx::spaceNamed(modifier)) spaces.push_back(*space);
  }
  if (spaces.empty()) return positions;
  // A copy names one space for each address, in order; an address after those is a barrier's, in shared
  // memory.
  positions.resize(spaces.size() == 1 ? positions.size() : std::min(positions.size(), spaces.size()));
  std::vector<std::size_t> global;
  for (std::size_t index = 0; index < positions.size(); ++index) {
    if (spaces[std::min(index, spaces.size() - 1)] == Space::global) global.push_back(positions[index]);
  }
  return global;
}

bool isCheckable(const ptx::Instruction& instruction) {
  if (globalAddressPositions(instruction).size() != 1) return false;
  switch (instruction.opcode) {
    case Opcode::ld:
    case Opcode::ldu:
    case Opcode::st:
    case Opcode::atom:
    case Opcode::red: return ptx::sizeOf(instruction.type()) != 0;
    case Opcode::cp:
      return instruction.operands.size() >= 3 && !instruction.has("prefetch") && !instruction.has("tensor");
    case Opcode::wmma: return ptx::tileOf(instruction).has_value();
    default: return false;
  }
}

Operand emitAccessSize(Editor& editor, const ptx::Instruction& instruction) {
  if (instruction.opcode == Opcode::cp) return emitCopySize(editor, instruction);
  if (instruction.opcode == Opcode::wmma) return emitTileSize(editor, instruction);
  return integer(ptx::sizeOf(instruction.type()) * instruction.vectorWidth);
}

}  // namespace adsm::partition
