// Wraps statements in loops over a warp's lanes. A register that outlives a loop is kept in a row of 32.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "libadsm/vgpu/engine/flow.hpp"

namespace adsm::vgpu {

// Makes an AdsmStep of a body, and returns its name.
using Definer = std::function<std::string(const std::string& body)>;

struct FunctionCode {
  std::vector<std::string> steps;  // the name of each piece's AdsmStep; empty if it has nothing to do
  std::string preamble;            // the same, for a kernel's uniform registers
  std::uint32_t uniforms = 0;
  std::uint32_t rowBytes = 0;
};

FunctionCode writeLaneLoops(const Scope& scope, Flow flow, const Definer& define);

}  // namespace adsm::vgpu
