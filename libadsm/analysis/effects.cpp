#include "libadsm/analysis/effects.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "libadsm/analysis/storage.hpp"
#include "libadsm/analysis/textures.hpp"
#include "libadsm/ptx/tile.hpp"

namespace adsm::analysis {
namespace {

using ptx::Opcode;
using Kind = ptx::Operand::Kind;

constexpr MemoryEffect anything{.reads = true, .writes = true};

// Special registers whose value tells a part of the grid from the whole.
constexpr std::array<std::string_view, 8> placementRegisters{"%smid",
                                                             "%nsmid",
                                                             "%gridid",
                                                             "%envreg",
                                                             "%cluster",
                                                             "%ncluster",
                                                             "%is_explicit_cluster",
                                                             "%current_graph_exec"};

bool mayBeGlobal(ptx::Space space) {
  return space == ptx::Space::global || space == ptx::Space::generic;
}

bool hasAddress(const ptx::Instruction& instruction) {
  return std::ranges::any_of(instruction.operands,
                             [](const auto& operand) { return operand.kind == Kind::address; });
}

MemoryEffect at(MemoryEffect effect, const ptx::Instruction& instruction, std::size_t operand,
                unsigned size) {
  if (operand < instruction.operands.size() && instruction.operands[operand].kind == Kind::address &&
      size != 0 && !instruction.has("bulk") && !instruction.has("mbarrier::complete_tx::bytes")) {
    effect.address = &instruction.operands[operand];
    effect.size = size;
  }
  return effect;
}

bool skipsElements(const ptx::Instruction& store) {
  return store.operands.size() < 2 ||
         std::ranges::any_of(
             store.operands[1].elements, [](const auto& element) { return element.kind == Kind::sink; });
}

std::optional<MemoryEffect> copyEffect(const ptx::Instruction& instruction) {
  if (!hasAddress(instruction) || instruction.has("mbarrier")) return std::nullopt;
  if (instruction.has("bulk") || instruction.operands.size() < 3) return anything;
  const ptx::Operand& size = instruction.operands[2];
  return at({.reads = true}, instruction, 1,
            size.kind == Kind::integer && size.value > 0 && size.value <= 16 ? size.value : 0);
}

// That on one line of the matrix.
std::optional<MemoryEffect> tileEffect(const ptx::Instruction& instruction) {
  if (!hasAddress(instruction) || !mayBeGlobal(instruction.space)) return std::nullopt;
  const bool loads = instruction.has("load");
  const ptx::Tile tile = ptx::tileOf(instruction).value_or(ptx::Tile{});
  return at({.reads = loads, .writes = !loads}, instruction, loads ? 1 : 0, tile.length * tile.elementSize);
}

std::optional<MemoryEffect> callEffect(const ptx::Module& module, const Call& call) {
  if (!call.callee || module.functions[*call.callee].defined) return std::nullopt;
  return builtinOf(module.functions[*call.callee]) == Builtin::none ? anything : MemoryEffect{.reads = true};
}

bool communicates(const ptx::Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::membar:
    case Opcode::fence: return !instruction.has("cta");
    case Opcode::atom:
    case Opcode::red: return mayBeGlobal(instruction.space);
    case Opcode::ld:
    case Opcode::st:
      return mayBeGlobal(instruction.space) && (instruction.has("volatile") || instruction.has("relaxed") ||
                                                instruction.has("acquire") || instruction.has("release"));
    default: return false;
  }
}

std::string registerObstacle(const ptx::Operand& operand, bool inKernel) {
  if (operand.kind == Kind::special) {
    const auto is = [&](std::string_view prefix) { return operand.name.starts_with(prefix); };
    if (std::ranges::any_of(placementRegisters, is)) return "it reads " + operand.name;
    if (!inKernel && (is("%ctaid") || is("%nctaid"))) return "a function that it calls reads " + operand.name;
  }
  for (const ptx::Operand& element : operand.elements) {
    if (std::string obstacle = registerObstacle(element, inKernel); !obstacle.empty()) return obstacle;
  }
  return {};
}

std::string obstacleIn(const ptx::Instruction& instruction, bool inKernel) {
  if (instruction.opcode == Opcode::unknown)
    return "it has the unknown instruction " + instruction.spelling();
  if (std::ranges::any_of(instruction.modifiers,
                          [](const std::string& word) { return word.ends_with("cluster"); })) {
    return "it uses clusters, in " + instruction.spelling();
  }
  for (const ptx::Operand& operand : instruction.operands) {
    if (std::string obstacle = registerObstacle(operand, inKernel); !obstacle.empty()) return obstacle;
  }
  return {};
}

}  // namespace

bool isTexture(Opcode opcode) {
  return opcode == Opcode::tex || opcode == Opcode::tld4 || opcode == Opcode::txq || opcode == Opcode::suld ||
         opcode == Opcode::sust || opcode == Opcode::suq;
}

std::optional<MemoryEffect> memoryEffectOf(const ptx::Module& module, const ptx::Instruction& instruction) {
  const auto typed = [&](MemoryEffect effect, std::size_t operand) -> std::optional<MemoryEffect> {
    if (!mayBeGlobal(instruction.space)) return std::nullopt;
    return at(effect, instruction, operand, ptx::sizeOf(instruction.type()) * instruction.vectorWidth);
  };
  switch (instruction.opcode) {
    case Opcode::ld:
    case Opcode::ldu: return typed({.reads = true}, 1);
    case Opcode::st: return typed({.writes = true, .overwrites = !skipsElements(instruction)}, 0);
    case Opcode::atom: return typed(anything, 1);
    case Opcode::red: return typed(anything, 0);
    case Opcode::cp: return copyEffect(instruction);
    case Opcode::call: return callEffect(module, Call(instruction));
    case Opcode::wmma: return tileEffect(instruction);
    // Hints, and instructions whose address is always in shared memory.
    case Opcode::applypriority:
    case Opcode::createpolicy:
    case Opcode::prefetch:
    case Opcode::prefetchu:
    case Opcode::ldmatrix:
    case Opcode::mbarrier: return std::nullopt;
    default:
      if (isTexture(instruction.opcode) || !hasAddress(instruction)) return std::nullopt;
      return anything;
  }
}

Builtin builtinOf(const ptx::Function& function) {
  if (function.defined) return Builtin::none;
  if (function.name == "vprintf") return Builtin::print;
  return function.name == "__assertfail" ? Builtin::assertion : Builtin::none;
}

KernelTraits traitsOf(const ptx::Module& module, std::uint32_t kernel, const ptx::Reach& reach) {
  KernelTraits traits;
  const auto forbid = [&](std::string reason) {
    if (traits.unsplittable.empty()) traits.unsplittable = std::move(reason);
  };
  for (const ptx::Directive& directive : module.functions[kernel].directives) {
    if (directive.name.find("cluster") != std::string::npos) forbid("it is launched in clusters");
  }
  for (std::uint32_t index : reach.functions) {
    const ptx::Function& function = module.functions[index];
    traits.prints = traits.prints || builtinOf(function) == Builtin::print;
    if (!function.defined && builtinOf(function) == Builtin::none) forbid("it calls " + function.name);
    for (const ptx::Instruction& instruction : function.body) {
      traits.communicates = traits.communicates || communicates(instruction);
      traits.usesTextures = traits.usesTextures || isTexture(instruction.opcode);
      if (std::string obstacle = obstacleIn(instruction, index == kernel); !obstacle.empty()) {
        forbid(obstacle + " (PTX line " + std::to_string(instruction.line) + ")");
      }
    }
  }
  if (traits.usesTextures) traits.textureArguments = textureArgumentsOf(module, kernel, reach);
  return traits;
}

}  // namespace adsm::analysis
