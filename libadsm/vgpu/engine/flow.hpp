// Cuts a function into steps, and orders them so that lanes that part meet again.
#pragma once

#include <cstdint>

#include <vector>

#include "libadsm/vgpu/engine/emitter.hpp"

namespace adsm::vgpu {

struct Piece {
  std::vector<Statement> statements;
  Step step;  // its branches name pieces of the same function
  bool inLoop = false;
  // As in Translation:
  Statement condition;
  std::string shortcut;
};

struct Flow {
  std::vector<Piece> pieces;  // the first is the entry
  std::uint32_t outgoingBytes = 0;
};

// The scheduler always runs a warp's earliest step. So a piece comes after all that lead to it, loops' ways
// back aside, and after the whole of any loop that it follows.
Flow buildFlow(const Scope& scope);

std::vector<std::uint32_t> successorsOf(const Step& step);
void renumber(Step& step, const std::vector<std::uint32_t>& numbers);

}  // namespace adsm::vgpu
