#include "libadsm/vgpu/engine/strides.hpp"

#include <algorithm>
#include <cstdlib>

namespace adsm::vgpu {
namespace {

using ptx::Opcode;
using ptx::Operand;
using ptx::Type;

// No use beyond this. It also keeps half a warp within the margins of shared memory.
constexpr std::int64_t maxStride = 1024;

bool isWord(Type type) {
  return !ptx::isFloat(type) && ptx::sizeOf(type) >= 4 && ptx::sizeOf(type) <= 8 && type != Type::u16x2 &&
         type != Type::s16x2;
}

class Deriver {
 public:
  Deriver(const Scope& scope, const ptx::Instruction& instruction, const std::vector<Stride>& strides)
      : scope_(scope), instruction_(instruction), strides_(strides) {}

  std::optional<Progression> derive() && {
    const Stride stride = strideOfResult();
    if (!stride || std::abs(*stride) > maxStride) return std::nullopt;
    return Progression{*stride, std::move(conditions_)};
  }

 private:
  const Operand& operand(std::size_t index) const {
    const Operand& written = instruction_.operands[index];
    const ptx::Instruction* move =
        written.kind == Operand::Kind::reg ? scope_.constants[written.index] : nullptr;
    return move != nullptr ? move->operands[1] : written;
  }

  std::optional<std::int64_t> constant(std::size_t index) const {
    return operand(index).kind == Operand::Kind::integer ? Stride(operand(index).value) : std::nullopt;
  }

  Stride strideOf(std::size_t index) {
    const Operand& source = operand(index);
    if (source.kind == Operand::Kind::reg) return strides_[source.index];
    if (source.kind == Operand::Kind::vector) return std::nullopt;
    if (source.kind != Operand::Kind::special || source.name == "%warpid") return 0;
    if (source.name == "%laneid") return 1;
    if (source.name.starts_with("%lanemask")) return std::nullopt;
    if (!source.name.starts_with("%tid")) return 0;
    conditions_.emplace_back("warp->block->ntid[0] % 16 == 0");
    return source.name == "%tid.x" ? 1 : 0;
  }

  // Of a 32-bit source that is extended to 64.
  Stride widened(std::size_t index, Type type) {
    const Stride stride = strideOf(index);
    if (stride.value_or(0) != 0 && operand(index).kind == Operand::Kind::reg) {
      conditions_.push_back(
          fill("(s64)($0)$1 + $2 == ($0)($1 + $2)",
               {cType(type), registerName(operand(index).index), std::to_string(15 * *stride)}));
    }
    return stride;
  }

  Stride product() {
    const bool wide = instruction_.has("wide");
    if (!wide && !instruction_.has("lo")) return std::nullopt;
    const Stride a = wide ? widened(1, instruction_.type()) : strideOf(1);
    const Stride b = wide ? widened(2, instruction_.type()) : strideOf(2);
    if (a == 0 && b == 0) return 0;
    const Stride factor = constant(2) ? constant(2) : constant(1);
    if (!a || !b || !factor || *factor < 0 || *factor > maxStride) return std::nullopt;
    return (*a + *b) * *factor;
  }

  static Stride sum(Stride a, Stride b, int sign = 1) {
    return a && b ? Stride(*a + sign * *b) : std::nullopt;
  }

  // Whether the first source counts through just its low four bits, as a thread's index does.
  bool countsInLowBits() {
    if (strideOf(1) != 1 || operand(1).kind != Operand::Kind::reg) return false;
    conditions_.push_back(registerName(operand(1).index) + " % 16 == 0");
    return true;
  }

  Stride strideOfResult() {
    const Operand& result = instruction_.operands.front();
    if (result.kind != Operand::Kind::reg || instruction_.guard || instruction_.has("sat") ||
        instruction_.has("cc") || instruction_.types.empty() ||
        !std::ranges::all_of(instruction_.types, isWord)) {
      return std::nullopt;
    }
    const unsigned bytes = ptx::sizeOf(instruction_.type());
    if (scope_.registerBytes(result.index) != (instruction_.has("wide") ? 2 * bytes : bytes))
      return std::nullopt;
    switch (instruction_.opcode) {
      case Opcode::mov: return strideOf(1);
      case Opcode::cvta: return instruction_.space == ptx::Space::global ? strideOf(1) : std::nullopt;
      case Opcode::cvt:
        return bytes > ptx::sizeOf(instruction_.types[1]) ? widened(1, instruction_.types[1]) : strideOf(1);
      case Opcode::add: return sum(strideOf(1), strideOf(2));
      case Opcode::sub: return sum(strideOf(1), strideOf(2), -1);
      case Opcode::neg:
      case Opcode::not_: return sum(0, strideOf(1), -1);
      case Opcode::mul: return product();
      case Opcode::mad: return sum(product(), strideOf(3));
      case Opcode::shl: {
        const Stride stride = strideOf(1);
        const std::int64_t shift = constant(2).value_or(-1);
        return stride && shift >= 0 && shift < 16 ? Stride(*stride * (1 << shift)) : std::nullopt;
      }
      case Opcode::shr:
        return constant(2) >= 4 && constant(2) < 32 && countsInLowBits() ? Stride(0) : std::nullopt;
      case Opcode::and_: {
        const std::int64_t lowBits = constant(2).value_or(1) & 15;
        return lowBits % 15 == 0 && countsInLowBits() ? Stride(lowBits / 15) : std::nullopt;
      }
      default: return std::nullopt;
    }
  }

  const Scope& scope_;
  const ptx::Instruction& instruction_;
  const std::vector<Stride>& strides_;
  std::vector<std::string> conditions_;
};

bool readsOnlyUniforms(const Statement& statement, const std::vector<Stride>& strides) {
  return !statement.varies &&
         std::ranges::all_of(statement.reads, [&](std::uint32_t i) { return strides[i] == 0; });
}

}  // namespace

std::optional<Progression> progressionOf(const Scope& scope, const Statement& statement,
                                         const std::vector<Stride>& strides) {
  if (statement.effect != Effect::none || statement.writes.empty()) return std::nullopt;
  if (readsOnlyUniforms(statement, strides)) return Progression{};
  if (statement.instruction == nullptr || statement.instruction->operands.empty()) return std::nullopt;
  return Deriver(scope, *statement.instruction, strides).derive();
}

std::vector<Stride> guessStrides(const Scope& scope, const Flow& flow) {
  std::vector<Stride> strides(scope.registerCount(), 0);
  std::vector<bool> isSet(strides.size());
  // Each further pass carries what a loop does around it once more. A wrong guess only costs time.
  for (int pass = 0; pass < 4; ++pass) {
    for (const Piece& piece : flow.pieces) {
      for (const Statement& statement : piece.statements) {
        const auto progression = progressionOf(scope, statement, strides);
        const bool loadsOneValue =
            statement.access && !statement.scalar && readsOnlyUniforms(statement, strides);
        const Stride stride = progression ? progression->stride : loadsOneValue ? Stride(0) : std::nullopt;
        for (const std::uint32_t index : statement.writes) {
          strides[index] = !isSet[index] || strides[index] == stride ? stride : std::nullopt;
          isSet[index] = true;
        }
      }
    }
  }
  return strides;
}

}  // namespace adsm::vgpu
