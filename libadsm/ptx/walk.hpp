// Visits every operand, nested ones included. Each function takes its subject const or not.
#pragma once

#include "libadsm/ptx/ir.hpp"

namespace adsm::ptx {

void walkOperand(auto& operand, auto&& visit) {
  visit(operand);
  for (auto& element : operand.elements) walkOperand(element, visit);
}

void walkInstruction(auto& instruction, auto&& visit) {
  if (instruction.guard) visit(*instruction.guard);
  for (auto& operand : instruction.operands) walkOperand(operand, visit);
}

void walkVariable(auto& variable, auto&& visit) {
  for (auto& relocation : variable.relocations) visit(relocation.target);
}

// Leaves out the function's results and parameters, which are declarations.
void walkFunction(auto& function, auto&& visit) {
  for (auto& instruction : function.body) walkInstruction(instruction, visit);
  for (auto& label : function.labels) {
    for (auto& target : label.targets) visit(target);
  }
}

void walkModule(auto& module, auto&& visit) {
  for (auto& function : module.functions) walkFunction(function, visit);
  for (auto& variable : module.variables) walkVariable(variable, visit);
}

}  // namespace adsm::ptx
