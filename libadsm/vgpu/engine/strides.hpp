// How a register's value changes from one lane to the next, within half a warp.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libadsm/vgpu/engine/flow.hpp"

namespace adsm::vgpu {

using Stride = std::optional<std::int64_t>;  // nothing if the steps are uneven

struct Progression {
  std::int64_t stride = 0;
  // In C, on the first lane's registers before the statement: that nothing wraps around, and the like.
  std::vector<std::string> conditions;
};

// What a statement's results are sure to do, given the strides of all registers before it.
std::optional<Progression> progressionOf(const Scope& scope, const Statement& statement,
                                         const std::vector<Stride>& strides);

// The strides that registers will probably have. These are only guesses, which the code must check.
std::vector<Stride> guessStrides(const Scope& scope, const Flow& flow);

}  // namespace adsm::vgpu
