#include "libadsm/partition/kernel_form.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "libadsm/analysis/effects.hpp"
#include "libadsm/partition/rewrite.hpp"
#include "libadsm/ptx/walk.hpp"

namespace adsm::partition {
namespace {

using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using ptx::Type;

// For each register, whether anything but the result of an atomic names it.
std::vector<bool> registersInUse(const ptx::Function& function) {
  std::vector<bool> used(function.registers.size());
  const auto use = [&](const Operand& operand) {
    if (operand.kind == Operand::Kind::reg) used[operand.index] = true;
  };
  std::ranges::for_each(function.results, use);
  for (const Instruction& instruction : function.body) {
    ptx::walkInstruction(instruction, [&](const Operand& operand) {
      if (instruction.opcode != Opcode::atom || &operand != instruction.operands.data()) use(operand);
    });
  }
  return used;
}

std::optional<Combiner> combinerOf(const Instruction& atomic) {
  using enum Combiner::Operation;
  constexpr std::array<std::pair<std::string_view, Combiner::Operation>, 6> operations{
      {{"add", add}, {"min", min}, {"max", max}, {"and", bitAnd}, {"or", bitOr}, {"xor", bitXor}}};
  constexpr std::array integers{Type::b32, Type::u32, Type::s32, Type::b64, Type::u64, Type::s64};
  const auto* found =
      std::ranges::find_if(operations, [&](const auto& each) { return atomic.has(each.first); });
  if (found == operations.end() || atomic.vectorWidth != 1) return std::nullopt;
  const Combiner::Operation operation = found->second;
  const Type type = atomic.type();
  if (operation == add && (type == Type::f32 || type == Type::f64)) return Combiner{add, type};
  if (std::ranges::count(integers, type) == 0) return std::nullopt;
  const Type wrapping = ptx::sizeOf(type) == 4 ? Type::u32 : Type::u64;
  return Combiner{operation, operation == add ? wrapping : type};
}

}  // namespace

KernelForm::KernelForm(const ptx::Module& module, std::uint32_t kernel)
    : module_(module), kernel_(kernel), analysis_(module, kernel) {
  if (!traits().communicates) return;
  for (const std::uint32_t function : ptx::reachOf(module, kernel).functions) {
    const std::vector<Instruction>& body = module.functions[function].body;
    const std::vector<bool> used = registersInUse(module.functions[function]);
    for (std::uint32_t index = 0; index < body.size(); ++index) {
      const Instruction& instruction = body[index];
      if ((instruction.opcode == Opcode::membar || instruction.opcode == Opcode::fence) &&
          !instruction.has("cta")) {
        fence_ = fence_.value_or(ptx::Site{function, index});
      }
      if (instruction.opcode != Opcode::atom || instruction.operands.empty()) continue;
      const Operand& result = instruction.operands.front();
      if (result.kind == Operand::Kind::sink || (result.kind == Operand::Kind::reg && !used[result.index]))
        discarded_.push_back({function, index});
    }
  }
}

AccessKind KernelForm::kindOf(ptx::Site site) const {
  const std::vector<Instruction>& body = module_.functions[site.function].body;
  if (site.instruction >= body.size()) return {.signals = true};
  const Instruction& instruction = body[site.instruction];
  AccessKind kind{.checkable = site.function == kernel_ && isCheckable(instruction)};
  const auto effect = analysis::memoryEffectOf(module_, instruction);
  switch (instruction.opcode) {
    case Opcode::atom:
    case Opcode::red:
      kind.signals = true;
      if (instruction.opcode == Opcode::red || std::ranges::binary_search(discarded_, site))
        kind.reduction = combinerOf(instruction);
      break;
    case Opcode::st:
      kind.elementBytes = ptx::sizeOf(instruction.type());
      // A vector may leave some of its elements out.
      kind.storeBytes = kind.elementBytes * (effect && effect->overwrites ? instruction.vectorWidth : 1);
      [[fallthrough]];
    case Opcode::ld:
    case Opcode::ldu:
      // A load that passes by the first-level cache can see another thread block's store.
      kind.signals =
          std::ranges::any_of(std::array{"volatile", "relaxed", "acquire", "release", "mmio", "cv", "cg"},
                              [&](std::string_view word) { return instruction.has(word); });
      kind.routable = kind.checkable && !kind.signals;
      break;
    default: break;
  }
  return kind;
}

const KernelForm* KernelForm::byIteration() const {
  if (!std::exchange(triedCut_, true)) {
    cut_ = cutByIteration(module_, kernel_);
    if (cut_) byIteration_ = std::make_unique<KernelForm>(cut_->module, kernel_);
  }
  return byIteration_.get();
}

}  // namespace adsm::partition
