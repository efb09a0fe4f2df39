#include "libadsm/partition/rewrite/environment.hpp"

#include "libadsm/partition/rewrite.hpp"

namespace adsm::partition {
namespace {

using ptx::Instruction;
using ptx::Operand;
using ptx::Type;

constexpr std::uint64_t constantBankSize = 64 << 10;

bool loadsEnvironment(const Instruction& instruction) {
  if (instruction.opcode != ptx::Opcode::ld || instruction.operands.size() != 2) return false;
  const Operand& address = instruction.operands[1];
  return address.kind == Operand::Kind::address &&
         address.elements[0].kind == Operand::Kind::moduleVariable &&
         address.elements[0].index == environmentVariable;
}

// With the most padding that any order could need.
std::uint64_t constantBytes(const ptx::Module& module) {
  std::uint64_t bytes = 0;
  for (const ptx::Variable& variable : module.variables) {
    if (variable.space == ptx::Space::constant) bytes += variable.size + variable.alignment - 1;
  }
  return bytes;
}

}  // namespace

Operand loadEnvironment(Editor& editor, std::size_t offset) {
  const Operand environment{.kind = Operand::Kind::moduleVariable, .index = environmentVariable};
  return editor.compute(Type::b64, "ld.const.u64", {addressOf(environment, offset)});
}

bool loadsVariableAddress(const Instruction& instruction) {
  return loadsEnvironment(instruction) && instruction.operands[1].value >= std::int64_t{sizeof(Environment)};
}

Operand testInArena(Editor& editor, const Operand& address) {
  const Operand begin = loadEnvironment(editor, offsetof(Environment, arenaBegin));
  const Operand size = loadEnvironment(editor, offsetof(Environment, arenaSize));
  const Operand distance = editor.compute(Type::b64, "sub.s64", {address, begin});
  return editor.compute(Type::pred, "setp.lt.u64", {distance, size});
}

void emitTranslation(Editor& editor, const Operand& result, const Operand& address) {
  const Operand inArena = testInArena(editor, address);
  const Operand windowOffset = loadEnvironment(editor, offsetof(Environment, windowOffset));
  const Operand offset = editor.compute(Type::b64, "selp.b64", {windowOffset, integer(0), inArena});
  editor.emit("add.s64", {result, address, offset});
}

void finishEnvironment(ptx::Module& module, std::size_t addressCount) {
  ptx::Variable& environment = module.variables[environmentVariable];
  environment = {.name = environmentName,
                 .space = ptx::Space::constant,
                 .linkage = ptx::Linkage::visible,
                 .array = true,
                 .size = sizeof(Environment) + addressCount * sizeof(std::uint64_t),
                 .alignment = alignof(Environment)};
  if (constantBytes(module) <= constantBankSize) return;

  environment.space = ptx::Space::global;
  const Instruction globalLoad = ptx::makeInstruction("ld.global.nc.u64");
  for (ptx::Function& function : module.functions) {
    for (Instruction& instruction : function.body) {
      if (!loadsEnvironment(instruction)) continue;
      instruction.modifiers = globalLoad.modifiers;
      instruction.space = globalLoad.space;
    }
  }
}

}  // namespace adsm::partition
