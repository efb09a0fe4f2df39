#include "libadsm/analysis/real.hpp"

#include <bit>
#include <cmath>

namespace adsm::analysis {
namespace {

// Far more than any instruction errs by, and than a flush to zero loses.
constexpr double relativeError = 0x1p-20, absoluteError = 0x1p-100;
constexpr double largest = 0x1p100;  // so that a float cannot have overflowed

struct Real {
  double low = 0, high = 0;
};

Real around(std::initializer_list<double> values) {
  for (double value : values) {
    if (std::isnan(value) || std::abs(value) > largest) throw TooHard("a float is not bounded");
  }
  const auto [low, high] = std::minmax(values);
  const auto error = [](double value) { return std::abs(value) * relativeError + absoluteError; };
  // No rounding changes a sign.
  return {low >= 0 ? std::max(0.0, low - error(low)) : low - error(low),
          high <= 0 ? std::min(0.0, high + error(high)) : high + error(high)};
}

Real rounded(Real real, std::uint64_t rounding) {
  switch (rounding) {
    case roundingDown: return {std::floor(real.low), std::floor(real.high)};
    case roundingUp: return {std::ceil(real.low), std::ceil(real.high)};
    case roundingToZero: return {std::trunc(real.low), std::trunc(real.high)};
    default: return {std::ceil(real.low - 0.5), std::floor(real.high + 0.5)};
  }
}

class RealBounds {
 public:
  RealBounds(const Graph& graph, const IntegerBounds& integerBounds, Budget& budget)
      : graph_(graph), integerBounds_(integerBounds), budget_(budget) {}

  Real of(NodeId id) {
    budget_.spend();
    const Node node = graph_[id];
    const auto [first, second, third] = node.operands;
    switch (node.op) {
      case Op::constant:
      case Op::argument: {
        const auto bits = static_cast<std::uint64_t>(integerBounds_(id, false).low);
        if (integerBounds_(id, false).size() != 1 || node.width < 32) break;
        return around({node.width == 32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                                        : std::bit_cast<double>(bits)});
      }
      case Op::realFromInteger: {
        const Interval bounds = integerBounds_(first, node.isSigned);
        return around({static_cast<double>(bounds.low), static_cast<double>(bounds.high)});
      }
      case Op::realConvert: {
        const Real real = node.value == roundingNone ? of(first) : rounded(of(first), node.value);
        return around({real.low, real.high});
      }
      case Op::realArithmetic: return arithmetic(node.value, of(first), of(second));
      case Op::select: {
        const Real ifTrue = of(second), ifFalse = of(third);
        return {std::min(ifTrue.low, ifFalse.low), std::max(ifTrue.high, ifFalse.high)};
      }
      default: break;
    }
    throw TooHard("a float is not known");
  }

 private:
  static Real arithmetic(std::uint64_t operation, Real left, Real right) {
    const auto [a, b] = left;
    const auto [c, d] = right;
    switch (operation) {
      case realAdd: return around({a + c, b + d});
      case realSubtract: return around({a - d, b - c});
      case realMultiply: return around({a * c, a * d, b * c, b * d});
      case realMinimum: return around({std::min(a, c), std::min(b, d)});
      case realMaximum: return around({std::max(a, c), std::max(b, d)});
      default:
        if (c <= 0 && d >= 0) throw TooHard("a divisor may be zero");
        return around({a / c, a / d, b / c, b / d});
    }
  }

  const Graph& graph_;
  const IntegerBounds& integerBounds_;
  Budget& budget_;
};

}  // namespace

Interval integerBoundsOf(const Graph& graph, const Node& node, const IntegerBounds& integerBounds,
                         Budget& budget) {
  const Real real = rounded(RealBounds(graph, integerBounds, budget).of(node.operands[0]), node.value);
  const Interval type = Interval::ofType(node.width, node.isSigned);  // the conversion saturates
  return {std::clamp(static_cast<Wide>(real.low), type.low, type.high),
          std::clamp(static_cast<Wide>(real.high), type.low, type.high)};
}

}  // namespace adsm::analysis
