#include "libadsm/vgpu/engine/counting.hpp"

#include <algorithm>

namespace adsm::vgpu {
namespace {

using ptx::Opcode;

// In multiply-adds. A multiprocessor has a quarter as many units for memory and shuffles, and an eighth as
// many for special functions.
unsigned weightOf(const ptx::Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::mov:
    case Opcode::cvta: return 0;  // the assembler folds them away
    case Opcode::ld:
      return instruction.space == ptx::Space::param || instruction.space == ptx::Space::constant ? 0 : 4;
    case Opcode::st:
    case Opcode::ldu:
    case Opcode::cp:
    case Opcode::shfl: return 4;
    case Opcode::atom:
    case Opcode::red:
    case Opcode::tex:
    case Opcode::tld4:
    case Opcode::suld:
    case Opcode::sust:
    case Opcode::cos:
    case Opcode::sin:
    case Opcode::ex2:
    case Opcode::lg2:
    case Opcode::tanh:
    case Opcode::rsqrt: return 8;
    case Opcode::rcp:
    case Opcode::sqrt:
    case Opcode::div:
    case Opcode::rem: return instruction.has("approx") ? 8 : 16;
    default: return 1;
  }
}

bool computesDoubles(const ptx::Instruction& instruction) {
  constexpr Opcode moving[] = {Opcode::ld, Opcode::ldu, Opcode::st, Opcode::selp, Opcode::atom, Opcode::red};
  return std::ranges::count(instruction.types, ptx::Type::f64) != 0 &&
         std::ranges::count(moving, instruction.opcode) == 0;
}

}  // namespace

std::string writeCounting(const Piece& piece) {
  unsigned operations = piece.condition.text.empty() ? 0 : 1, doubles = 0, bytes = 0;
  for (const Statement& statement : piece.statements) {
    const unsigned weight = statement.instruction != nullptr ? weightOf(*statement.instruction) : 2;
    operations += weight;
    if (statement.instruction != nullptr && computesDoubles(*statement.instruction)) doubles += weight;
    bytes += statement.globalBytes;
  }
  const auto add = [](const char* counter, unsigned amount, const char* lanes) {
    return amount == 0 ? "" : fill("warp->block->$0 += $1 * $2;\n", {counter, std::to_string(amount), lanes});
  };
  return add("operations", operations, "adsmLanes") + add("doubleOperations", doubles, "adsmLanes") +
         add("bytes", bytes, "__builtin_popcount(mask)");
}

}  // namespace adsm::vgpu
