// Where a kernel's variables lie in shared, local and parameter memory.
#pragma once

#include <cstdint>
#include <vector>

#include "libadsm/ptx/ir.hpp"

namespace adsm::vgpu {

struct FunctionLayout {
  std::vector<std::uint32_t>
      offsets;  // of each variable: in shared memory, the kernel's arguments or the frame
  std::vector<bool> isKernelArgument;
  std::vector<std::uint32_t> slots;  // offsets of the results, then the parameters
  std::uint32_t slotBytes = 0, frameBytes = 0;
};

struct Layout {
  std::vector<FunctionLayout> functions;     // by index in the module
  std::vector<std::uint32_t> sharedOffsets;  // by index in the module
  std::uint32_t staticSharedBytes = 0, dynamicSharedOffset = 0;
};

inline constexpr std::uint32_t maxSharedBytes = 232 * 1024;
inline constexpr std::uint32_t maxLocalBytes = 512 * 1024;
inline constexpr std::uint32_t frameAlignment = 64;

// Throws CompileError past the limits above.
Layout layOut(const ptx::Module& module, std::uint32_t kernel, const ptx::Reach& reach);

// The bytes that a result or an argument of a call takes up among the slots.
std::uint32_t slotSize(const ptx::Function& function, const ptx::Operand& operand);

}  // namespace adsm::vgpu
