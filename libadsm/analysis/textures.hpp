// Whether a kernel could be given other texture objects with the same content, and not notice.
#pragma once

#include <cstdint>
#include <vector>

#include "libadsm/ptx/ir.hpp"

namespace adsm::analysis {

// See KernelTraits::textureArguments.
std::vector<std::uint32_t> textureArgumentsOf(const ptx::Module& module, std::uint32_t kernel,
                                              const ptx::Reach& reach);

}  // namespace adsm::analysis
