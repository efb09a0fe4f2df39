#include "libadsm/analysis/storage.hpp"

#include <algorithm>

namespace adsm::analysis {
namespace {

using ptx::Opcode;
using Kind = ptx::Operand::Kind;

constexpr std::size_t mostPieces = 256;  // of one variable

unsigned widthOfType(ptx::Type type) {
  return type == ptx::Type::pred ? 1 : std::clamp(ptx::sizeOf(type) * 8, 8U, 64U);
}

struct VariableAccess {
  std::uint32_t variable = 0;
  std::int64_t offset = 0;
  unsigned size = 0;  // of one element
};

std::optional<VariableAccess> paramAccess(const ptx::Instruction& instruction) {
  const bool loads = instruction.opcode == Opcode::ld;
  if (instruction.space != ptx::Space::param || (!loads && instruction.opcode != Opcode::st))
    return std::nullopt;
  if (instruction.operands.size() < 2) return std::nullopt;
  const ptx::Operand& address = instruction.operands[loads ? 1 : 0];
  const unsigned size = ptx::sizeOf(instruction.type());
  if (address.kind != Kind::address || address.elements.empty() || size == 0 || size > 8) return std::nullopt;
  const ptx::Operand& base = address.elements.front();
  if (base.kind != Kind::localVariable) return std::nullopt;
  return VariableAccess{
      base.index,
      static_cast<std::int32_t>(base.value) + std::int64_t{static_cast<std::int32_t>(address.value)}, size};
}

void markVariables(const ptx::Operand& operand, std::vector<bool>& marks) {
  if (operand.kind == Kind::localVariable) marks[operand.index] = true;
  for (const ptx::Operand& element : operand.elements) markVariables(element, marks);
}

// Whether the first operand is a result.
bool hasResult(const ptx::Instruction& instruction) {
  if (instruction.operands.empty() || instruction.operands.front().kind == Kind::address) return false;
  switch (instruction.opcode) {
    case Opcode::bar:
    case Opcode::barrier: return instruction.has("red");
    case Opcode::call: return instruction.operands.front().kind == Kind::list;
    case Opcode::brx:
    case Opcode::nanosleep:
    case Opcode::stackrestore: return false;
    default: return true;
  }
}

}  // namespace

Call::Call(const ptx::Instruction& instruction) {
  std::span<const ptx::Operand> rest = instruction.operands;
  if (!rest.empty() && rest.front().kind == Kind::list) {
    results = rest.front().elements;
    rest = rest.subspan(1);
  }
  if (!rest.empty() && rest.front().kind == Kind::function) callee = rest.front().index;
  if (rest.size() > 1 && rest[1].kind == Kind::list) arguments = rest[1].elements;
}

Storage::Storage(const ptx::Function& function) : pieces_(function.variables.size()) {
  for (const ptx::Register& reg : function.registers) widths_.push_back(widthOfType(reg.type));

  std::vector<bool> untracked(function.variables.size());
  if (function.isKernel) {  // its parameters are the launch's arguments
    for (const ptx::Operand& parameter : function.parameters) markVariables(parameter, untracked);
  }
  for (const ptx::Instruction& instruction : function.body) {
    if (instruction.opcode == Opcode::call || paramAccess(instruction)) continue;
    for (const ptx::Operand& operand : instruction.operands) markVariables(operand, untracked);
  }
  for (const ptx::Instruction& instruction : function.body) {
    const auto access = paramAccess(instruction);
    if (!access || untracked[access->variable]) continue;
    for (unsigned element = 0; element < instruction.vectorWidth; ++element) {
      std::vector<Piece>& pieces = pieces_[access->variable];
      if (pieces.size() == mostPieces || placeOf(instruction, element)) continue;
      pieces.push_back({access->offset + element * access->size, access->size, size()});
      widths_.push_back(access->size * 8);
    }
  }
}

std::vector<Storage::Piece> Storage::piecesOf(const ptx::Operand& operand) const {
  if (operand.kind == Kind::reg) return {{0, widths_[operand.index] / 8U, operand.index}};
  if (operand.kind == Kind::localVariable) return pieces_[operand.index];
  return {};
}

std::optional<Place> Storage::placeOf(const ptx::Instruction& instruction, unsigned element) const {
  const auto access = paramAccess(instruction);
  if (!access) return std::nullopt;
  for (const Piece& piece : pieces_[access->variable]) {
    if (piece.offset == access->offset + element * access->size && piece.size == access->size)
      return piece.place;
  }
  return std::nullopt;
}

void Storage::addPlaces(const ptx::Operand& operand, std::vector<Place>& places) const {
  if (operand.kind == Kind::reg) places.push_back(operand.index);
  if (operand.kind == Kind::localVariable) {
    for (const Piece& piece : pieces_[operand.index]) places.push_back(piece.place);
  }
  for (const ptx::Operand& element : operand.elements) addPlaces(element, places);
}

void Storage::addReads(const ptx::Instruction& instruction, std::vector<Place>& places) const {
  if (instruction.guard) addPlaces(*instruction.guard, places);
  const bool skipsFirst =
      instruction.opcode == Opcode::st ? paramAccess(instruction).has_value() : hasResult(instruction);
  for (std::size_t index = skipsFirst ? 1 : 0; index < instruction.operands.size(); ++index) {
    addPlaces(instruction.operands[index], places);
  }
}

void Storage::addWrites(const ptx::Instruction& instruction, std::vector<Place>& places) const {
  if (instruction.opcode == Opcode::unknown) {  // nothing says which of its operands are results
    for (const ptx::Operand& operand : instruction.operands) {
      if (operand.kind != Kind::address) addPlaces(operand, places);
    }
  } else if (hasResult(instruction)) {
    addPlaces(instruction.operands.front(), places);
  } else if (const auto access = paramAccess(instruction); access && instruction.opcode == Opcode::st) {
    const std::int64_t end = access->offset + access->size * instruction.vectorWidth;
    for (const Piece& piece : pieces_[access->variable]) {
      if (piece.offset < end && access->offset < piece.offset + piece.size) places.push_back(piece.place);
    }
  }
}

}  // namespace adsm::analysis
