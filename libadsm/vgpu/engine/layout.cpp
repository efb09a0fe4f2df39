#include "libadsm/vgpu/engine/layout.hpp"

#include <algorithm>

#include "libadsm/vgpu/engine/program.hpp"

namespace adsm::vgpu {
namespace {

// Hands out the addresses of one kind of memory.
struct Packer {
  const std::string& owner;
  const char* memory;
  std::uint64_t limit;
  std::uint64_t end = 0;

  std::uint32_t place(std::uint64_t size, std::uint32_t alignment) {
    const std::uint64_t offset = alignUp(end, std::max(alignment, 1U));
    if (size > limit || offset + size > limit) {
      throw CompileError(owner + " needs more than " + std::to_string(limit) + " bytes of " + memory +
                         " memory");
    }
    end = offset + size;
    return offset;
  }
};

FunctionLayout layOutFrame(const ptx::Function& function) {
  FunctionLayout layout;
  layout.offsets.resize(function.variables.size());
  layout.isKernelArgument.resize(function.variables.size());
  std::vector<bool> placed(function.variables.size());
  Packer frame{function.name, "local", maxLocalBytes};
  const auto assign = [&](const ptx::Operand& operand, std::uint32_t offset) {
    if (operand.kind != ptx::Operand::Kind::localVariable) return;
    layout.offsets[operand.index] = offset;
    layout.isKernelArgument[operand.index] = function.isKernel;
    placed[operand.index] = true;
  };

  if (function.isKernel) {
    const ptx::ParameterLayout arguments = ptx::parameterLayout(function);
    for (std::size_t i = 0; i < function.parameters.size(); ++i) {
      assign(function.parameters[i], arguments.slots[i].offset);
    }
  } else {
    for (const auto* operands : {&function.results, &function.parameters}) {
      for (const ptx::Operand& operand : *operands) {
        layout.slots.push_back(frame.place(slotSize(function, operand), slotAlignment));
        assign(operand, layout.slots.back());
      }
    }
  }
  layout.slotBytes = frame.end;

  for (std::size_t i = 0; i < function.variables.size(); ++i) {
    const ptx::Variable& variable = function.variables[i];
    if (placed[i] || variable.space == ptx::Space::shared) continue;
    layout.offsets[i] = frame.place(variable.size, variable.alignment);
  }
  // No call is free, so endless recursion overflows the stack.
  layout.frameBytes = alignUp(std::max<std::uint64_t>(frame.end, function.isKernel ? 0 : 1), frameAlignment);
  return layout;
}

}  // namespace

std::uint32_t slotSize(const ptx::Function& function, const ptx::Operand& operand) {
  if (operand.kind != ptx::Operand::Kind::localVariable) return slotAlignment;
  return alignUp(std::min<std::uint64_t>(function.variables[operand.index].size, maxLocalBytes),
                 slotAlignment);
}

Layout layOut(const ptx::Module& module, std::uint32_t kernel, const ptx::Reach& reach) {
  Layout layout;
  layout.functions.resize(module.functions.size());
  layout.sharedOffsets.resize(module.variables.size());
  Packer shared{module.functions[kernel].name, "shared", maxSharedBytes};
  std::vector<std::uint32_t*> dynamicOffsets;
  std::uint32_t dynamicAlignment = 16;
  const auto placeIfShared = [&](const ptx::Variable& variable, std::uint32_t& offset) {
    if (variable.space != ptx::Space::shared) return;
    if (variable.size != 0) {
      offset = shared.place(variable.size, variable.alignment);
    } else {
      dynamicOffsets.push_back(&offset);
      dynamicAlignment = std::max(dynamicAlignment, variable.alignment);
    }
  };

  for (const std::uint32_t index : reach.variables) {
    placeIfShared(module.variables[index], layout.sharedOffsets[index]);
  }
  for (const std::uint32_t index : reach.functions) {
    const ptx::Function& function = module.functions[index];
    layout.functions[index] = layOutFrame(function);
    for (std::size_t i = 0; i < function.variables.size(); ++i) {
      placeIfShared(function.variables[i], layout.functions[index].offsets[i]);
    }
  }
  layout.staticSharedBytes = shared.end;
  layout.dynamicSharedOffset = shared.place(0, dynamicOffsets.empty() ? 1 : dynamicAlignment);
  for (std::uint32_t* offset : dynamicOffsets) *offset = layout.dynamicSharedOffset;
  return layout;
}

}  // namespace adsm::vgpu
