#include "libadsm/analysis/operations.hpp"

#include <bit>

namespace adsm::analysis {
namespace {

constexpr int mostMaskEdges = 4;  // each costs a symbol

// The bits that may be set in `form`, modulo 2^width.
std::uint64_t possibleBits(const Algebra& algebra, const Clause& known, const Form& form, unsigned width) {
  const auto constant = static_cast<std::uint64_t>(form.constant);
  const std::uint64_t fixed = lowBits(std::countr_zero(static_cast<std::uint64_t>(form.commonFactor())));
  const Interval bounds = algebra.boundsOf(form, known);
  const bool isNatural = Interval::ofType(width, false).contains(bounds);
  const unsigned length = isNatural ? std::bit_width(static_cast<std::uint64_t>(bounds.high)) : width;
  return (constant | ~fixed) & lowBits(length);
}

// A run of ones from bit a up to bit b selects 2^a * floor(x / 2^a) - 2^b * floor(x / 2^b).
std::optional<Form> masked(Algebra& algebra, const Form& form, std::uint64_t mask, unsigned width,
                           int mostEdges) {
  const std::uint64_t edges = (mask ^ (mask << 1)) & lowBits(width);
  if (std::popcount(edges) > mostEdges) return std::nullopt;
  Form result;
  for (std::uint64_t rest = edges; rest != 0; rest &= rest - 1) {
    const int bit = std::countr_zero(rest);
    const Wide weight = powerOfTwo(bit);
    result = result.plus(algebra.quotient(form, weight), (mask >> bit & 1) != 0 ? weight : -weight);
  }
  return result;
}

}  // namespace

Form multiply(Algebra& algebra, const Clause& known, const Form& left, const Form& right) {
  if (right.isConstant()) return left.scaled(right.constant);
  if (left.isConstant()) return right.scaled(left.constant);
  const Interval first = algebra.boundsOf(left, known), second = algebra.boundsOf(right, known);
  return algebra.opaque(first.scaled(second.low).hull(first.scaled(second.high)));
}

Form bitwise(Algebra& algebra, const Clause& known, Op op, unsigned width, const Form& left,
             const Form& right) {
  if (left.isConstant() && !right.isConstant()) return bitwise(algebra, known, op, width, right, left);
  const std::uint64_t leftBits = possibleBits(algebra, known, left, width);
  const std::uint64_t rightBits = possibleBits(algebra, known, right, width);

  std::optional<Form> common;  // left & right
  if (left.isConstant() || (leftBits & rightBits) == 0) {
    common = Form{leftBits & rightBits, {}};
  } else if (right.isConstant()) {
    common = masked(algebra, left, rightBits, width, op == Op::bitAnd ? mostMaskEdges : mostMaskEdges / 2);
  }
  if (!common) return algebra.opaque({0, op == Op::bitAnd ? leftBits & rightBits : leftBits | rightBits});
  return op == Op::bitAnd ? *common : left.plus(right).plus(*common, op == Op::bitOr ? -1 : -2);
}

}  // namespace adsm::analysis
