#include <algorithm>
#include <array>

#include "libadsm/ga/loops.hpp"

namespace adsm::ga {
namespace {

template <Map map, typename Value>
void mapRow(const Loops& loops, long first, long end, long y, long z, Value alpha, Value beta,
            bool isContiguous) {
  std::array<Value*, mostOperands> rows{};
  for (int operand = 0; operand <= inputsOf(map); ++operand)
    rows[operand] = &loops.operands[operand].at<Value>(0, y, z);
  if (isContiguous) {
    // An input is the output itself, or does not overlap it.
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (long x = first; x < end; ++x)
      rows[0][x] = evaluate<map>([&](int input) { return rows[input][x]; }, alpha, beta);
    return;
  }
#pragma GCC unroll 1
  for (long x = first; x < end; ++x) {
    rows[0][x * loops.operands[0].strides.x] = evaluate<map>(
        [&](int input) { return rows[input][x * loops.operands[input].strides.x]; }, alpha, beta);
  }
}

void mapOnHost(Map which, const Loops& loops, Scalar alpha, Scalar beta) {
  const bool isContiguous = std::all_of(loops.operands, loops.operands + 1 + inputsOf(which),
                                        [](const Operand& operand) { return operand.strides.x == 1; });
  // In a transposition, narrow strips reuse each cache line for the next rows.
  const long strip = isContiguous ? loops.count.x : 32;
  withType(loops.type, [&]<typename Value>(Value) {
    withConstant<Map::median>(which, [&](auto map) {
      for (long z = 0; z < loops.count.z; ++z) {
        for (long x = 0; x < loops.count.x; x += strip) {
          for (long y = 0; y < loops.count.y; ++y) {
            mapRow<map()>(loops, x, std::min(x + strip, loops.count.x), y, z, alpha.as<Value>(),
                          beta.as<Value>(), isContiguous);
          }
        }
      }
    });
  });
}

Folded<Scalar> foldOnHost(Fold which, const Loops& loops) {
  return withType(loops.type, [&]<typename Value>(Value) {
    Folded<Value> result{};
    withConstant<Fold::smallest>(which, [&](auto fold) {
      Folded<Value> sofar{};
      for (long z = 0; z < loops.count.z; ++z) {
        for (long y = 0; y < loops.count.y; ++y) {
          for (long x = 0; x < loops.count.x; ++x)
            sofar = combine(fold(), sofar, foldOne<fold(), Value>(loops, x, y, z));
        }
      }
      result = sofar;
    });
    return Folded<Scalar>{Scalar::of(result.value), result.count};
  });
}

// A tile of the result stays in registers, and a strip of the right factor in the first cache.
template <typename Value>
void multiplyStrip(const Loops& loops, long column, long inner, Value alpha) {
  constexpr long rows = 4, columns = 128 / sizeof(Value), deepest = 256;
  const auto& [result, left, right, unused] = loops.operands;
  const long width = std::min(columns, loops.count.x - column),
             depth = std::min(deepest, loops.count.z - inner);
  alignas(64) std::array<std::array<Value, columns>, deepest> strip;
  for (long z = 0; z < depth; ++z) {
    for (long x = 0; x < columns; ++x)
      strip[z][x] = x < width ? right.at<Value>(column + x, 0, inner + z) : Value{};
  }
  for (long row = 0; row < loops.count.y; row += rows) {
    const long height = std::min(rows, loops.count.y - row);
    std::array<std::array<Value, columns>, rows> sums{};
    for (long z = 0; z < depth; ++z) {
      for (long y = 0; y < rows; ++y) {
        const Value factor = left.at<Value>(0, row + std::min(y, height - 1), inner + z);
#pragma GCC unroll 1
        for (long x = 0; x < columns; ++x) sums[y][x] = sums[y][x] + factor * strip[z][x];
      }
    }
    for (long y = 0; y < height; ++y) {
      for (long x = 0; x < width; ++x) {
        auto& element = result.at<Value>(column + x, row + y, 0);
        element = element + alpha * sums[y][x];
      }
    }
  }
}

ADSM_GA_VECTORISED void multiplyOnHost(const Loops& loops, Scalar alpha) {
  withType(loops.type, [&]<typename Value>(Value) {
    if constexpr (!std::is_integral_v<Value>) {
      for (long inner = 0; inner < loops.count.z; inner += 256) {
        for (long column = 0; column < loops.count.x; column += 128 / sizeof(Value))
          multiplyStrip(loops, column, inner, alpha.as<Value>());
      }
    }
  });
}

}  // namespace

const Processor onHost{mapOnHost, foldOnHost, multiplyOnHost};

}  // namespace adsm::ga
