#pragma once

#include <string>

#include "libadsm/vgpu/engine/flow.hpp"

namespace adsm::vgpu {

// C that adds one run of the piece to its thread block's Counts.
std::string writeCounting(const Piece& piece);

}  // namespace adsm::vgpu
