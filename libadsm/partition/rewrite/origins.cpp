#include "libadsm/partition/rewrite/origins.hpp"

#include "libadsm/ptx/walk.hpp"

namespace adsm::partition {

using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using Kind = Operand::Kind;

Origins::Origins(const ptx::Function& function) {
  for (const Instruction& instruction : function.body) {
    if (instruction.operands.empty()) continue;
    const Operand& first = instruction.operands[0];
    ptx::walkOperand(first, [&](const Operand& target) {
      if (target.kind != (first.kind == Kind::address ? Kind::localVariable : Kind::reg)) return;
      const auto [writer, isNew] = writers_.emplace(std::pair(target.kind, target.index), &instruction);
      if (!isNew) writer->second = nullptr;
    });
  }
  for (const Operand& parameter : function.parameters) writers_[{parameter.kind, parameter.index}] = nullptr;
}

std::optional<Operand> Origins::variableIn(const Operand& operand) const {
  constexpr int longestChain = 8;
  const Operand* value = &operand;
  std::uint64_t offset = 0;
  for (int step = 0; step < longestChain && value->kind != Kind::moduleVariable; ++step) {
    const auto found = writers_.find({value->kind, value->index});
    if (found == writers_.end() || found->second == nullptr) return std::nullopt;
    const Opcode opcode = found->second->opcode;
    const std::vector<Operand>& operands = found->second->operands;
    if (opcode == Opcode::add && operands.size() == 3 && operands[2].kind == Kind::integer) {
      offset += operands[2].value;
    } else if (operands.size() != 2 ||
               (opcode != Opcode::mov && opcode != Opcode::cvta && opcode != Opcode::st)) {
      return std::nullopt;
    }
    value = &operands[1];
  }
  if (value->kind != Kind::moduleVariable) return std::nullopt;
  return Operand{.kind = Kind::moduleVariable,
                 .index = value->index,
                 .value = static_cast<std::int64_t>(offset + value->value)};
}

}  // namespace adsm::partition
