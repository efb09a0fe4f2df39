// Exact integer arithmetic. It throws TooHard where it would overflow.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "libadsm/analysis/budget.hpp"

namespace adsm::analysis {

__extension__ using Wide = __int128;

constexpr Wide powerOfTwo(unsigned exponent) {
  return Wide{1} << exponent;
}

// Beyond every number that `times` gives, and small enough that sums of many such cannot overflow.
inline constexpr Wide infinity = powerOfTwo(120);

inline Wide magnitude(Wide value) {
  return value < 0 ? -value : value;
}

inline bool fitsWord(Wide value) {
  return value == static_cast<std::int64_t>(value);
}

inline Wide times(Wide left, Wide right) {
  Wide product = 0;
  if (__builtin_mul_overflow(left, right, &product) || product > infinity / 1024 ||
      product < -infinity / 1024) {
    throw TooHard("a number is too large");
  }
  return product;
}

// These three take a positive divisor.
inline Wide floorDivide(Wide dividend, Wide divisor) {
  if (divisor == 1) return dividend;
  const Wide shifted = dividend < 0 ? dividend - divisor + 1 : dividend;
  if (fitsWord(shifted) && fitsWord(divisor))
    return static_cast<std::int64_t>(shifted) / static_cast<std::int64_t>(divisor);
  return shifted / divisor;
}
inline Wide ceilDivide(Wide dividend, Wide divisor) {
  return -floorDivide(-dividend, divisor);
}
inline Wide modulo(Wide dividend, Wide divisor) {
  return dividend - floorDivide(dividend, divisor) * divisor;
}

inline Wide commonDivisor(Wide left, Wide right) {
  left = magnitude(left);
  right = magnitude(right);
  while (right != 0 && left != 1) {
    left = modulo(left, right);
    std::swap(left, right);
  }
  return left;
}

// Both ends are included.
struct Interval {
  Wide low = -infinity, high = infinity;

  static Interval ofType(unsigned width, bool isSigned) {
    const Wide low = isSigned ? -powerOfTwo(width - 1) : 0;
    return {low, low + powerOfTwo(width) - 1};
  }

  bool empty() const { return low > high; }
  Wide size() const { return high - low + 1; }
  bool contains(const Interval& other) const { return low <= other.low && other.high <= high; }
  Interval intersect(const Interval& other) const {
    return {std::max(low, other.low), std::min(high, other.high)};
  }
  Interval hull(const Interval& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  Interval operator+(const Interval& other) const { return {low + other.low, high + other.high}; }
  Interval operator-() const { return {-high, -low}; }
  Interval shifted(Wide distance) const { return {low + distance, high + distance}; }
  Interval scaled(Wide factor) const {
    return factor < 0 ? Interval{times(high, factor), times(low, factor)}
                      : Interval{times(low, factor), times(high, factor)};
  }
  // The numbers that `factor`, which is not 0, scales into this.
  Interval unscaled(Wide factor) const {
    return factor < 0 ? (-*this).unscaled(-factor)
                      : Interval{ceilDivide(low, factor), floorDivide(high, factor)};
  }
  bool operator==(const Interval&) const = default;
};

}  // namespace adsm::analysis
