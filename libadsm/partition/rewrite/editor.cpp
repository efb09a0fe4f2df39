#include "libadsm/partition/rewrite/editor.hpp"

#include <utility>

namespace adsm::partition {

using ptx::Instruction;
using ptx::Operand;
using Kind = Operand::Kind;

Operand integer(std::int64_t value) {
  return {.kind = Kind::integer, .value = value};
}

Operand addressOf(Operand base, std::int64_t offset) {
  return {.kind = Kind::address, .value = offset, .elements = {std::move(base)}};
}

void refuse(const ptx::Function& function, const Instruction& instruction, std::string_view cause) {
  throw ptx::FormatError("PTX line " + std::to_string(instruction.line) + ": '" + instruction.spelling() +
                         "' in " + function.name + " " + std::string(cause));
}

void Editor::rebuild(const std::function<void(Instruction&, std::uint32_t)>& replace) {
  std::vector<Instruction> old = std::exchange(function_.body, {});
  function_.body.reserve(old.size());
  const std::size_t oldLabels = function_.labels.size();
  std::vector<std::uint32_t> newPositions;
  for (std::uint32_t position = 0; position < old.size(); ++position) {
    Instruction& instruction = old[position];
    newPositions.push_back(function_.body.size());
    line_ = instruction.line;
    source_ = instruction.source;
    forbidUnrolling_ |= std::erase(instruction.pragmas, "nounroll") != 0;
    replace(instruction, position);
  }
  newPositions.push_back(function_.body.size());
  for (std::size_t index = 0; index < oldLabels; ++index) {
    function_.labels[index].position = newPositions[function_.labels[index].position];
  }
}

void Editor::emit(Instruction instruction) {
  instruction.line = line_;
  instruction.source = source_;
  if (std::exchange(forbidUnrolling_, false))
    instruction.pragmas.emplace(instruction.pragmas.begin(), "nounroll");
  function_.body.push_back(std::move(instruction));
}

void Editor::emit(std::string_view spelling, std::vector<Operand> operands, std::optional<Operand> guard) {
  Instruction instruction = ptx::makeInstruction(spelling, std::move(operands));
  instruction.guard = std::move(guard);
  emit(std::move(instruction));
}

Operand Editor::compute(ptx::Type type, std::string_view spelling, std::vector<Operand> sources) {
  Operand result = newRegister(type);
  sources.insert(sources.begin(), result);
  emit(spelling, std::move(sources));
  return result;
}

Operand Editor::newRegister(ptx::Type type) {
  const auto index = static_cast<std::uint32_t>(function_.registers.size());
  function_.registers.push_back({"%" + std::string(reservedMark) + std::to_string(index), type});
  return {.kind = Kind::reg, .index = index};
}

Operand Editor::newLabel() {
  const auto index = static_cast<std::uint32_t>(function_.labels.size());
  function_.labels.push_back({std::string(reservedMark) + "label" + std::to_string(index)});
  return {.kind = Kind::label, .index = index};
}

void Editor::place(const Operand& label) {
  function_.labels[label.index].position = function_.body.size();
}

}  // namespace adsm::partition
