#include "libadsm/vgpu/engine/rounding.hpp"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

namespace adsm::vgpu {
namespace {

struct Format {
  int exponentBits, fractionBits, unusedBits;

  std::uint64_t infinity() const { return ((std::uint64_t{1} << exponentBits) - 1) << fractionBits; }
  std::uint64_t pack(bool negative, std::uint64_t magnitude) const {
    return (std::uint64_t{negative} << (exponentBits + fractionBits) | magnitude) << unusedBits;
  }
};

constexpr Format formats[] = {{5, 10, 0}, {8, 7, 0}, {8, 10, 13}, {8, 23, 0}, {11, 52, 0}};  // by AdsmFormat

// Rounds significand * 2^exponent.
std::uint64_t round(bool negative, std::uint64_t significand, int exponent, const Format& format,
                    int rounding) {
  if (significand == 0) return format.pack(negative, 0);
  const int bias = (1 << (format.exponentBits - 1)) - 1;
  const int leading = std::max(exponent + 63 - std::countl_zero(significand), 1 - bias);
  const int dropped = leading - format.fractionBits - exponent;

  // The bits that stay go in the high half, and the rest in the low half.
  const auto scaled = dropped >= 127 ? 1
                      : dropped > 64 ? (static_cast<__uint128_t>(significand) >> (dropped - 64)) | 1
                                     : static_cast<__uint128_t>(significand) << (64 - dropped);
  const auto kept = static_cast<std::uint64_t>(scaled >> 64);
  const auto rest = static_cast<std::uint64_t>(scaled);
  constexpr std::uint64_t half = std::uint64_t{1} << 63;
  const bool outwards = rounding == (negative ? adsmDown : adsmUp);
  const bool nearest = rounding == adsmToNearest || rounding == adsmToNearestAway;
  const bool tieGoesUp = rounding == adsmToNearestAway || (kept & 1) != 0;
  const bool up = nearest ? rest > half || (rest == half && tieGoesUp) : outwards && rest != 0;

  // The leading bit, and any carry out of it, add to the exponent's field.
  const std::uint64_t magnitude =
      (static_cast<std::uint64_t>(leading + bias - 1) << format.fractionBits) + kept + (up ? 1 : 0);
  return format.pack(negative, std::min(magnitude, format.infinity() - (nearest || outwards ? 0 : 1)));
}

// Changing the processor's mode is slow. Far from overflow and underflow, the nearest result's error can be
// computed exactly, and its sign says whether to step to a neighbour.
template <typename Real>
std::optional<Real> fromNearest(int operation, int rounding, Real a, Real b) {
  using Limits = std::numeric_limits<Real>;
  constexpr Real smallest = Limits::min() / Limits::epsilon() / Limits::epsilon();
  const auto ordinary = [](Real value) {
    return std::abs(value) > smallest && std::abs(value) < 1 / smallest;
  };
  Real nearest = 0, error = 0;
  if (operation == adsmAdd) {
    nearest = a + b;
    error = std::abs(a) >= std::abs(b) ? b - (nearest - a) : a - (nearest - b);
  } else if (operation == adsmMultiply) {
    nearest = a * b;
    error = std::fma(a, b, -nearest);
  } else if (operation == adsmDivide && ordinary(a)) {
    nearest = a / b;
    error = std::fma(-nearest, b, a) * std::copysign(Real{1}, b);
  }
  if (!ordinary(nearest)) return std::nullopt;
  const bool upwards = rounding == adsmUp || (rounding == adsmToZero && nearest < 0);
  if (upwards ? error <= 0 : error >= 0) return nearest;
  using Bits = std::conditional_t<sizeof(Real) == sizeof(std::int32_t), std::int32_t, std::int64_t>;
  return std::bit_cast<Real>(std::bit_cast<Bits>(nearest) + (upwards == (nearest > 0) ? 1 : -1));
}

template <typename Real>
Real directed(int operation, int rounding, Real first, Real b, Real c) {
  if (const std::optional<Real> quick = fromNearest(operation, rounding, first, b)) return *quick;
  static constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  // Volatile keeps the arithmetic between the two changes of mode.
  volatile Real a = first;
  std::fesetround(modes[rounding]);
  switch (operation) {
    case adsmAdd: a = a + b; break;
    case adsmMultiply: a = a * b; break;
    case adsmFusedMultiplyAdd: a = std::fma(Real{a}, b, c); break;
    case adsmDivide: a = a / b; break;
    default: a = std::sqrt(Real{a}); break;
  }
  std::fesetround(FE_TONEAREST);
  return a;
}

}  // namespace

AdsmU64 roundReal(double value, int format, int rounding) {
  const Format& to = formats[format];
  const bool negative = std::signbit(value);
  if (std::isnan(value)) return to.pack(false, to.infinity() | (to.infinity() - 1));
  if (std::isinf(value)) return to.pack(negative, to.infinity());
  constexpr std::uint64_t leadingBit = std::uint64_t{1} << 52;
  const auto bits = std::bit_cast<std::uint64_t>(std::fabs(value));
  const int field = bits / leadingBit;
  return round(negative, bits % leadingBit | (field != 0 ? leadingBit : 0), std::max(field, 1) - 1075, to,
               rounding);
}

AdsmU64 roundInteger(AdsmU64 value, int isSigned, int format, int rounding) {
  const bool negative = isSigned != 0 && value >> 63 != 0;
  return round(negative, negative ? -value : value, 0, formats[format], rounding);
}

float directedSingle(int operation, int rounding, float a, float b, float c) {
  return directed(operation, rounding, a, b, c);
}

double directedDouble(int operation, int rounding, double a, double b, double c) {
  return directed(operation, rounding, a, b, c);
}

}  // namespace adsm::vgpu
