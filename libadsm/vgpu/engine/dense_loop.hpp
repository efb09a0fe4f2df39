// A second form of a loop, for half a warp in which every lane is active, that a C compiler can vectorise.
//
// Its addresses are worked out for the first lane only, and go up by a constant stride from there. That rests
// on guesses, so the code checks them each time, and leaves the lanes to the general form if one is wrong.
#pragma once

#include <string>
#include <vector>

#include "libadsm/vgpu/engine/registers.hpp"
#include "libadsm/vgpu/engine/strides.hpp"

namespace adsm::vgpu {

// C that runs whole halves of the lanes in `left`, and takes them out of it. Empty if there is nothing to
// gain. No access in the loop may depend on an earlier store in it, other than one with the same base. If it
// `repeats`, it prefetches: a grid-stride loop jumps too far for the processor to follow.
std::string writeDenseLoop(const Scope& scope, RegisterFile& registers, const Loop& loop,
                           std::vector<Stride> strides, bool repeats);

// Whether a vector instruction can do the statement, if these are the strides.
bool vectorises(const Scope& scope, const Statement& statement, const std::vector<Stride>& strides);

}  // namespace adsm::vgpu
