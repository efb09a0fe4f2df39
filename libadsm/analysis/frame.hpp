// The values in one activation of a function, and what each instruction makes of them.
#pragma once

#include <optional>
#include <vector>

#include "libadsm/analysis/graph.hpp"
#include "libadsm/analysis/storage.hpp"
#include "libadsm/ptx/ir.hpp"

namespace adsm::analysis {

class Frame {
 public:
  Frame(Graph& graph, const ptx::Module& module, const ptx::Function& function, const Storage& storage);

  NodeId& operator[](Place place) { return values_[place]; }
  NodeId read(const ptx::Operand& operand, unsigned width);
  NodeId guardOf(const ptx::Instruction& instruction);

  // Whatever the instruction writes and this does not understand, a call's results included, becomes unknown.
  void execute(const ptx::Instruction& instruction);

 private:
  std::optional<NodeId> readSpecial(std::string_view name);
  NodeId readLocalAddress(const ptx::Operand& operand);
  void assign(const ptx::Operand& target, NodeId value, bool isSigned = false);

  void interpret(const ptx::Instruction& instruction);
  void load(const ptx::Instruction& instruction);
  void store(const ptx::Instruction& instruction);
  void move(const ptx::Instruction& instruction);
  void compare(const ptx::Instruction& instruction);
  std::optional<NodeId> logic(const ptx::Instruction& instruction);
  std::optional<NodeId> arithmetic(const ptx::Instruction& instruction);
  std::optional<NodeId> product(const ptx::Instruction& instruction);
  std::optional<NodeId> bitField(const ptx::Instruction& instruction);
  void interpretReal(const ptx::Instruction& instruction);
  void convertReal(const ptx::Instruction& instruction);
  NodeId real(Node node);
  NodeId source(const ptx::Instruction& instruction, std::size_t operand, unsigned width);

  Graph& graph_;
  const ptx::Module& module_;
  const ptx::Function& function_;
  const Storage& storage_;
  ptx::ParameterLayout layout_;  // for a kernel
  std::vector<NodeId> values_;
  std::vector<Place> written_;                      // by the instruction in hand
  std::vector<std::pair<Place, NodeId>> assigned_;  // those of them that are understood
};

}  // namespace adsm::analysis
