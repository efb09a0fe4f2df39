// The matrix that a wmma instruction loads or stores.
#pragma once

#include <cstdio>
#include <optional>

#include "libadsm/ptx/ir.hpp"

namespace adsm::ptx {

// `lines` rows or columns, each of `length` elements.
struct Tile {
  unsigned lines = 0, length = 0, elementSize = 0;
};

// None if its elements are smaller than a byte.
inline std::optional<Tile> tileOf(const Instruction& instruction) {
  const unsigned elementSize = sizeOf(instruction.type());
  for (const std::string& modifier : instruction.modifiers) {
    unsigned m = 0, n = 0, k = 0;
    if (elementSize == 0 || std::sscanf(modifier.c_str(), "m%3un%3uk%3u", &m, &n, &k) != 3) continue;
    const unsigned rows = instruction.has("b") ? k : m, columns = instruction.has("a") ? k : n;
    return instruction.has("row") ? Tile{rows, columns, elementSize} : Tile{columns, rows, elementSize};
  }
  return std::nullopt;
}

}  // namespace adsm::ptx
