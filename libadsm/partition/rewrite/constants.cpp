#include "libadsm/partition/rewrite/constants.hpp"

namespace adsm::partition {
namespace {

using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using ptx::Type;

struct Mapping {
  Operand from, to;
  std::uint64_t size;
};

// The address just past a variable belongs to it only if no other starts there.
Operand emitMapped(Editor& editor, const Operand& address, const std::vector<Mapping>& mappings,
                   Operand otherwise) {
  for (const char* test : {"setp.eq.u64", "setp.lt.u64"}) {
    for (const Mapping& mapping : mappings) {
      const Operand offset = editor.compute(Type::b64, "sub.s64", {address, mapping.from});
      const Operand inside = editor.compute(Type::pred, test, {offset, integer(mapping.size)});
      const Operand mapped = editor.compute(Type::b64, "add.s64", {mapping.to, offset});
      otherwise = editor.compute(Type::b64, "selp.b64", {mapped, otherwise, inside});
    }
  }
  return otherwise;
}

}  // namespace

bool crossesConstantSpace(const ptx::Function& function, const Instruction& instruction) {
  if (instruction.opcode != Opcode::cvta && instruction.opcode != Opcode::isspacep) return false;
  if (instruction.space != ptx::Space::constant || instruction.operands.size() != 2) return false;
  const Operand& wide = instruction.operands[instruction.opcode == Opcode::cvta ? 0 : 1];
  return wide.kind == Operand::Kind::reg && ptx::sizeOf(function.registers[wide.index].type) == 8;
}

void emitConstantCrossing(Editor& editor, Instruction instruction,
                          const std::vector<ConstantHomes>& constants) {
  const bool toGeneric = instruction.opcode == Opcode::cvta && !instruction.has("to");
  std::vector<Mapping> mappings;
  for (const ConstantHomes& constant : constants) {
    const Operand inBank = editor.compute(Type::b64, "cvta.const.u64", {constant.variable});
    mappings.push_back(toGeneric ? Mapping{inBank, constant.home, constant.size}
                                 : Mapping{constant.home, inBank, constant.size});
  }
  Operand& source = instruction.operands[1];
  if (!toGeneric) {
    source = emitMapped(editor, source, mappings, source);
    return editor.emit(std::move(instruction));
  }
  const Operand inBank = editor.compute(Type::b64, "cvta.const.u64", {source});
  editor.emit("mov.b64", {instruction.operands[0], emitMapped(editor, inBank, mappings, inBank)},
              instruction.guard);
}

}  // namespace adsm::partition
