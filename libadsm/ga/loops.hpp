// Arithmetic on strided memory of this rank, written once for the host and for kernels.
#pragma once

#include <type_traits>

#include "libadsm/ga/element.hpp"

namespace adsm::ga {

inline constexpr int mostOperands = 4;

// Three nested loops; x is the innermost.
struct Triple {
  long x, y, z;

  ADSM_GA_ANYWHERE long offsetOf(long atX, long atY, long atZ) const { return atX * x + atY * y + atZ * z; }
};

struct Operand {
  void* data;
  Triple strides;  // in elements

  template <typename Value>
  ADSM_GA_ANYWHERE Value& at(long x, long y, long z) const {
    return static_cast<Value*>(data)[strides.offsetOf(x, y, z)];
  }
};

struct Loops {
  static constexpr long longestOuter = 65535;  // as a grid's

  Type type;
  Triple count;
  Operand operands[mostOperands];
};

// Operand 0 becomes a function of the others, a, b and c.
enum class Map : std::uint8_t {
  fill,
  copy,
  scale,
  shift,
  absolute,
  reciprocal,
  add,
  multiply,
  multiplyParts,
  divide,
  larger,
  smaller,
  median
};

ADSM_GA_ANYWHERE constexpr int inputsOf(Map map) {
  return map == Map::fill ? 0 : map < Map::add ? 1 : map < Map::median ? 2 : 3;
}

template <typename Value>
ADSM_GA_ANYWHERE Value larger(Value a, Value b) {
  return keyOf(a) > keyOf(b) ? a : b;
}
template <typename Value>
ADSM_GA_ANYWHERE Value smaller(Value a, Value b) {
  return keyOf(a) < keyOf(b) ? a : b;
}

// Global Arrays scales complex rows and columns so.
template <typename Value>
ADSM_GA_ANYWHERE Value timesParts(Value a, Value b) {
  return a * b;
}
template <typename Real>
ADSM_GA_ANYWHERE Complex<Real> timesParts(Complex<Real> a, Complex<Real> b) {
  return {a.real * b.real, a.imaginary * b.imaginary};
}

// input(n) loads the n'th input.
template <Map map, typename Value, typename Input>
ADSM_GA_ANYWHERE Value evaluate(const Input& input, Value alpha, Value beta) {
  switch (map) {
    case Map::fill: return alpha;
    case Map::copy: return input(1);
    case Map::scale: return alpha * input(1);
    case Map::shift: return input(1) + alpha;
    case Map::absolute: return fromReal<Value>(magnitude(input(1)));
    case Map::reciprocal: return fromReal<Value>(1) / input(1);
    case Map::add: return alpha * input(1) + beta * input(2);
    case Map::multiply: return input(1) * input(2);
    case Map::multiplyParts: return timesParts(input(1), input(2));
    case Map::divide: return input(1) / input(2);
    case Map::larger: return larger(input(1), input(2));
    case Map::smaller: return smaller(input(1), input(2));
    case Map::median: break;
  }
  return larger(smaller(input(1), input(2)), smaller(input(3), larger(input(1), input(2))));
}

// Of operand 0; `dot` has operand 1 too.
enum class Fold : std::uint8_t { dot, absoluteSum, zeros, absoluteLargest, largest, smallest };

template <typename Value>
struct Folded {
  Value value;
  long count;  // of the zeros; for an extreme, its position counted from 1, and 0 if there is none
};

template <Fold fold, typename Value>
ADSM_GA_ANYWHERE Folded<Value> foldOne(const Loops& loops, long x, long y, long z) {
  const Value value = loops.operands[0].at<Value>(x, y, z);
  const long position = (z * loops.count.y + y) * loops.count.x + x + 1;
  switch (fold) {
    case Fold::dot: return {value * loops.operands[1].at<Value>(x, y, z), 0};
    case Fold::absoluteSum: return {fromReal<Value>(magnitude(value)), 0};
    case Fold::zeros: return {Value{}, value == Value{} ? 1 : 0};
    case Fold::absoluteLargest: return {fromReal<Value>(magnitude(value)), position};
    default: return {value, position};
  }
}

// Of equal extremes, the one with the lower position.
template <typename Value>
ADSM_GA_ANYWHERE Folded<Value> combine(Fold fold, Folded<Value> a, Folded<Value> b) {
  if (fold < Fold::absoluteLargest) return {a.value + b.value, a.count + b.count};
  if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
  if (keyOf(a.value) == keyOf(b.value)) return a.count <= b.count ? a : b;
  return (keyOf(a.value) < keyOf(b.value)) == (fold == Fold::smallest) ? a : b;
}

// Calls visit(std::integral_constant) for an enumerator up to `last`.
template <auto last, typename Visit>
void withConstant(decltype(last) value, const Visit& visit) {
  if constexpr (static_cast<int>(last) != 0) {
    if (value != last)
      return withConstant<static_cast<decltype(last)>(static_cast<int>(last) - 1)>(value, visit);
  }
  visit(std::integral_constant<decltype(last), last>{});
}

// A product adds alpha * operand 1 * operand 2 to operand 0. x counts columns, y rows and z the inner index.
struct Processor {
  void (*map)(Map map, const Loops& loops, Scalar alpha, Scalar beta);
  Folded<Scalar> (*fold)(Fold fold, const Loops& loops);
  void (*multiply)(const Loops& loops, Scalar alpha);
};

extern const Processor onHost;
extern const Processor onDevices;  // takes only shared memory; map and multiply do not wait

}  // namespace adsm::ga
