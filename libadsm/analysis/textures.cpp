#include "libadsm/analysis/textures.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "libadsm/analysis/effects.hpp"
#include "libadsm/ptx/walk.hpp"

namespace adsm::analysis {
namespace {

using ptx::Opcode;
using Kind = ptx::Operand::Kind;

constexpr std::int64_t handleBytes = 8;

// Null for a surface, or for a texture with a sampler of its own.
const ptx::Operand* textureOf(const ptx::Instruction& instruction) {
  const bool reads = instruction.opcode == Opcode::tex || instruction.opcode == Opcode::tld4 ||
                     instruction.opcode == Opcode::txq;
  if (!reads || instruction.operands.size() < 2) return nullptr;
  const ptx::Operand& address = instruction.operands[1];
  const bool plain = address.kind == Kind::address && address.value == 0 && !address.elements.empty() &&
                     address.elements.size() <= 2 && address.elements.front().kind == Kind::reg;
  return plain ? &address.elements.front() : nullptr;
}

class Uses {
 public:
  explicit Uses(const ptx::Function& kernel) : kernel_(kernel), mentions_(kernel.registers.size()) {
    const ptx::ParameterLayout layout = ptx::parameterLayout(kernel);
    for (std::size_t index = 0; index < layout.slots.size(); ++index) {
      if (kernel.parameters[index].kind == Kind::localVariable)
        parameters_[kernel.parameters[index].index] = layout.slots[index];
    }
  }

  std::vector<std::uint32_t> textureArguments() {
    for (const ptx::Instruction& instruction : kernel_.body) {
      if (isTexture(instruction.opcode) && textureOf(instruction) == nullptr) return {};
      note(instruction);
    }
    std::set<std::uint32_t> offsets;
    for (const auto& [handle, uses] : handles_) {
      const auto load = std::ranges::find(loads_, handle, &Load::target);
      if (load == loads_.end() || mentions_[handle] != uses + 1 || isSeenOtherwise(load->offset)) return {};
      offsets.insert(load->offset);
    }
    return {offsets.begin(), offsets.end()};
  }

 private:
  static constexpr std::uint32_t noHandle = UINT32_MAX;

  // Of bytes of the arguments. Taking a parameter's address counts as loading all of it.
  struct Load {
    std::int64_t offset = 0, size = 0;
    std::uint32_t target = noHandle;  // the register, if they could be one handle
  };

  void note(const ptx::Instruction& instruction) {
    if (const ptx::Operand* handle = textureOf(instruction)) ++handles_[handle->index];
    const bool loads = instruction.opcode == Opcode::ld && instruction.space == ptx::Space::param &&
                       instruction.operands.size() == 2;
    ptx::walkInstruction(instruction, [&](const ptx::Operand& operand) {
      if (operand.kind == Kind::reg) ++mentions_[operand.index];
      const auto parameter = parameters_.find(operand.index);
      if (operand.kind != Kind::localVariable || parameter == parameters_.end()) return;
      Load& load = loads_.emplace_back(Load{parameter->second.offset, parameter->second.size});
      if (!loads || &operand != instruction.operands[1].elements.data()) return;
      const std::int64_t inside = operand.value + instruction.operands[1].value;
      const std::int64_t size = ptx::sizeOf(instruction.type()) * instruction.vectorWidth;
      const bool isHandle = size == handleBytes && inside >= 0 && inside <= load.size - size &&
                            instruction.operands[0].kind == Kind::reg;
      load = {load.offset + inside, size, isHandle ? instruction.operands[0].index : noHandle};
    });
  }

  bool isSeenOtherwise(std::int64_t offset) const {
    return std::ranges::any_of(loads_, [&](const Load& load) {
      return load.offset < offset + handleBytes && offset < load.offset + load.size &&
             (load.offset != offset || !handles_.contains(load.target));
    });
  }

  const ptx::Function& kernel_;
  std::map<std::uint32_t, ptx::ParameterLayout::Slot> parameters_;  // by variable
  std::vector<unsigned> mentions_;                                  // by register
  std::map<std::uint32_t, unsigned> handles_;                       // how often each register is used as one
  std::vector<Load> loads_;
};

}  // namespace

std::vector<std::uint32_t> textureArgumentsOf(const ptx::Module& module, std::uint32_t kernel,
                                              const ptx::Reach& reach) {
  for (const std::uint32_t function : reach.functions) {
    if (function != kernel &&
        std::ranges::any_of(module.functions[function].body, isTexture, &ptx::Instruction::opcode)) {
      return {};
    }
  }
  return Uses(module.functions[kernel]).textureArguments();
}

}  // namespace adsm::analysis
