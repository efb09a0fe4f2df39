#include "libadsm/ptx/ir.hpp"
#include "libadsm/ptx/walk.hpp"

namespace adsm::ptx {
namespace {

using Kind = Operand::Kind;

std::vector<std::uint32_t> indicesOf(const std::vector<bool>& marks) {
  std::vector<std::uint32_t> indices;
  for (std::uint32_t index = 0; index < marks.size(); ++index) {
    if (marks[index]) indices.push_back(index);
  }
  return indices;
}

bool callsIndirectly(const Function& function) {
  for (const Instruction& instruction : function.body) {
    if (instruction.opcode == Opcode::call && instruction.callee().kind != Kind::function) return true;
  }
  return false;
}

}  // namespace

std::vector<std::uint32_t> addressTakenFunctions(const Module& module) {
  std::vector<bool> taken(module.functions.size());
  const auto mark = [&](const Operand& operand) {
    if (operand.kind == Kind::function) taken[operand.index] = true;
  };
  for (const Variable& variable : module.variables) walkVariable(variable, mark);
  for (const Function& function : module.functions) {
    for (const Instruction& instruction : function.body) {
      if (instruction.opcode != Opcode::call) walkInstruction(instruction, mark);
    }
    for (const Label& label : function.labels) {
      for (const Operand& target : label.targets) mark(target);
    }
  }
  return indicesOf(taken);
}

Reach reachOf(const Module& module, std::uint32_t kernel) {
  std::vector<bool> functions(module.functions.size()), variables(module.variables.size());
  std::vector<std::pair<Kind, std::uint32_t>> pending;
  const auto add = [&](Kind kind, std::uint32_t index) {
    if (kind != Kind::function && kind != Kind::moduleVariable) return;
    auto reached = (kind == Kind::function ? functions : variables).at(index);
    if (!reached) pending.emplace_back(kind, index);
    reached = true;
  };
  const auto addOperand = [&](const Operand& operand) { add(operand.kind, operand.index); };

  bool indirect = false;
  add(Kind::function, kernel);
  while (!pending.empty()) {
    const auto [kind, index] = pending.back();
    pending.pop_back();
    if (kind == Kind::moduleVariable) {
      walkVariable(module.variables[index], addOperand);
      continue;
    }
    walkFunction(module.functions[index], addOperand);
    if (!indirect && callsIndirectly(module.functions[index])) {
      indirect = true;
      for (const std::uint32_t function : addressTakenFunctions(module)) add(Kind::function, function);
    }
  }
  return {indicesOf(functions), indicesOf(variables)};
}

}  // namespace adsm::ptx
