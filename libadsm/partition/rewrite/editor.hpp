// Rebuilds a function's body one instruction at a time, keeping its labels, hints and source positions in
// place.
#pragma once

#include <functional>

#include "libadsm/ptx/ir.hpp"

namespace adsm::partition {

// Every name that the rewriter invents, but the Environment's, holds this.
inline constexpr std::string_view reservedMark = "adsm$";

ptx::Operand integer(std::int64_t value);
ptx::Operand addressOf(ptx::Operand base, std::int64_t offset = 0);

// Throws a FormatError that names the instruction and its function.
[[noreturn]] void refuse(const ptx::Function& function, const ptx::Instruction& instruction,
                         std::string_view cause);

class Editor {
 public:
  explicit Editor(ptx::Function& function) : function_(function) {}

  ptx::Function& function() const { return function_; }

  // Calls `replace` with each instruction and its old position. What it emits takes that instruction's place.
  // Afterwards, emitting appends to the body.
  void rebuild(const std::function<void(ptx::Instruction& instruction, std::uint32_t position)>& replace);

  void emit(ptx::Instruction instruction);
  void emit(std::string_view spelling, std::vector<ptx::Operand> operands,
            std::optional<ptx::Operand> guard = {});

  // Emits an instruction with a new register of this type as its result, and returns the register.
  ptx::Operand compute(ptx::Type type, std::string_view spelling, std::vector<ptx::Operand> sources);

  ptx::Operand newRegister(ptx::Type type);
  ptx::Operand newLabel();
  void place(const ptx::Operand& label);  // at the end of the body

 private:
  ptx::Function& function_;
  std::uint32_t line_ = 0;
  ptx::SourcePosition source_;
  bool forbidUnrolling_ =
      false;  // the hint belongs to the first instruction of a loop, whichever that now is
};

}  // namespace adsm::partition
