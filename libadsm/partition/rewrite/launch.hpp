// What a kernel learns from its added parameter: its place in the grid, and the bounds and owners of what it
// touches.
#pragma once

#include <map>

#include "libadsm/partition/rewrite.hpp"
#include "libadsm/partition/rewrite/editor.hpp"

namespace adsm::partition {

class LaunchParameter {
 public:
  // Adds the parameter to the editor's function, which is the kernel.
  LaunchParameter(Editor& editor, const std::vector<RangeCheck>& checks, const std::vector<Detour>& detours);

  // Emits what must come before the instruction at this position of the original body, and adapts its
  // operands.
  void prepare(ptx::Instruction& instruction, std::uint32_t position);

  // Appends the code that reports a miss. Call it once the body has been rebuilt.
  void finish();

 private:
  ptx::Operand load(ptx::Type type, std::size_t offset);
  void replaceGridRegister(const ptx::Instruction& instruction, ptx::Operand& operand);
  ptx::Operand gridValue(std::string_view name, std::size_t axis);
  void emitCheck(const ptx::Instruction& instruction, const RangeCheck& check);
  void emitDetour(ptx::Instruction& instruction, std::size_t table);

  Editor& editor_;
  std::multimap<std::uint32_t, const RangeCheck*> checks_;
  std::map<std::uint32_t, std::size_t> tables_;  // where in the parameter each detour's table is
  ptx::Operand parameter_, missLabel_, checkedAddress_;
};

}  // namespace adsm::partition
