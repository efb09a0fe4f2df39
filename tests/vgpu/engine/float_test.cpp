// The expected values come from the host's arithmetic, or from a search among all values of a 16-bit format.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>
#include <ranges>

#include "tests/vgpu/engine/harness.hpp"
#include "tests/vgpu/engine/instruction_table.hpp"

namespace adsm::vgpu::test {
namespace {

float f(u64 bits) {
  return std::bit_cast<float>(static_cast<u32>(bits));
}
double d(u64 bits) {
  return std::bit_cast<double>(bits);
}
u64 bitsOf(float value) {
  return std::bit_cast<u32>(value);
}
u64 bitsOf(double value) {
  return std::bit_cast<u64>(value);
}

float flushed(float x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
}
float saturated(float x) {
  return std::isnan(x) || x <= 0 ? 0 : std::min(x, 1.0F);
}

// This file is compiled without optimisation, so the arithmetic stays inside the call.
template <typename Compute>
u64 rounding(int mode, Compute compute) {
  std::fesetround(mode);
  const auto result = compute();
  std::fesetround(FE_TONEAREST);
  return bitsOf(result);
}

template <typename Real>
Real least(Real x, Real y) {
  return x == 0 && y == 0 ? (std::signbit(x) ? x : y)
         : std::isnan(x)  ? y
         : std::isnan(y)  ? x
                          : std::min(x, y);
}

template <typename Integer>
std::make_unsigned_t<Integer> toInteger(long double whole, u64 ofNan) {
  using Limits = std::numeric_limits<Integer>;
  return std::isnan(whole)
             ? ofNan
             : static_cast<Integer>(std::clamp<long double>(whole, Limits::min(), Limits::max()));
}

struct Format {
  int fractionBits, bias;

  int infinity() const { return (2 * bias + 1) << fractionBits; }

  // Infinity's bits give the power of two that would come next.
  long double magnitude(int bits) const {
    const int field = bits >> fractionBits;
    const int fraction = bits - (field << fractionBits);
    return std::ldexp(static_cast<long double>(fraction + (field == 0 ? 0 : 1 << fractionBits)),
                      std::max(field, 1) - bias - fractionBits);
  }

  long double operator()(u64 bits) const {
    const int low = bits & 0x7fff;
    const long double value = low > infinity() ? NAN : low == infinity() ? INFINITY : magnitude(low);
    return (bits & 0x8000) != 0 ? -value : value;
  }

  // `lost` is what the value lacks of the exact one.
  u64 round(long double value, int mode = FE_TONEAREST, long double lost = 0) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (!std::isfinite(value)) return std::isnan(value) ? 0x7fff : sign | infinity();
    int below = 0;
    for (int step = 0x4000; step != 0; step /= 2) {
      if (below + step < infinity() && magnitude(below + step) <= std::abs(value)) below += step;
    }
    const long double middle = (magnitude(below) + magnitude(below + 1)) / 2;
    const bool tieGoesUp = lost == 0 ? below % 2 == 1 : std::signbit(lost) == std::signbit(value);
    const bool up =
        mode == FE_TONEAREST
            ? std::abs(value) > middle || (std::abs(value) == middle && tieGoesUp)
            : mode == (sign != 0 ? FE_DOWNWARD : FE_UPWARD) && std::abs(value) != magnitude(below);
    return sign | (below + (up ? 1 : 0));
  }

  u64 fma(u64 a, u64 b, u64 c) const {
    const long double product = (*this)(a) * (*this)(b), addend = (*this)(c), sum = product + addend;
    return round(sum, FE_TONEAREST,
                 std::abs(product) > std::abs(addend) ? addend - (sum - product) : product - (sum - addend));
  }
};

constexpr Format h{10, 15}, brain{7, 127};

// clang-format off
const InstructionCase singles[] = {
    {"add.f32 x32, a32, b32", GIVES(bitsOf(f(a) + f(b))), Result::single},
    {"add.f32 x32, a32, 0.1", GIVES(bitsOf(f(a) + 0.1F)), Result::single},
    {"mov.b32 t32, 1065353216; sub.f32 x32, a32, t32", GIVES(bitsOf(f(a) - 1)), Result::single},
    {"mul.f32 t32, a32, b32; add.f32 x32, t32, c32", GIVES(bitsOf(f(bitsOf(f(a) * f(b))) + f(c))), Result::single},
    {"fma.rn.f32 x32, a32, b32, c32", GIVES(bitsOf(std::fma(f(a), f(b), f(c)))), Result::single},
    {"div.rn.f32 x32, a32, b32", GIVES(bitsOf(f(a) / f(b))), Result::single},
    {"sqrt.rn.f32 x32, a32", GIVES(bitsOf(std::sqrt(f(a)))), Result::single},
    {"mul.ftz.f32 x32, a32, b32", GIVES(bitsOf(flushed(flushed(f(a)) * flushed(f(b))))), Result::single},
    {"add.sat.f32 x32, a32, b32", GIVES(bitsOf(saturated(f(a) + f(b))))},
    {"add.rm.f32 x32, a32, b32", GIVES(rounding(FE_DOWNWARD, [&] { return f(a) + f(b); })), Result::single},
    {"sub.rp.f32 x32, a32, b32", GIVES(rounding(FE_UPWARD, [&] { return f(a) - f(b); })), Result::single},
    {"mul.rz.f32 x32, a32, b32", GIVES(rounding(FE_TOWARDZERO, [&] { return f(a) * f(b); })), Result::single},
    {"fma.rm.f32 x32, a32, b32, c32", GIVES(rounding(FE_DOWNWARD, [&] { return std::fma(f(a), f(b), f(c)); })), Result::single},
    {"fma.rp.f32 x32, a32, b32, c32", GIVES(rounding(FE_UPWARD, [&] { return std::fma(f(a), f(b), f(c)); })), Result::single},
    {"fma.rz.f32 x32, a32, b32, c32", GIVES(rounding(FE_TOWARDZERO, [&] { return std::fma(f(a), f(b), f(c)); })), Result::single},
    {"rcp.rz.f32 x32, 3.0", GIVES(0x3eaaaaaa)},
    {"rcp.rp.f32 x32, 3.0", GIVES(0x3eaaaaab)},
    {"sqrt.rp.f32 x32, 2.0", GIVES(0x3fb504f4)},
    {"rsqrt.approx.f32 x32, 4.0", GIVES(bitsOf(0.5F))},
    {"ex2.approx.ftz.f32 x32, a32", GIVES(bitsOf(flushed(std::exp2(f(a))))), Result::single},
    {"lg2.approx.f32 x32, a32", GIVES(bitsOf(std::log2(f(a)))), Result::single},
    {"sin.approx.f32 x32, a32", GIVES(bitsOf(std::sin(f(a)))), Result::single},
    {"tanh.approx.f32 x32, a32", GIVES(bitsOf(std::tanh(f(a)))), Result::single},
    {"neg.f32 x32, a32", GIVES(bitsOf(-f(a))), Result::single},
    {"abs.ftz.f32 x32, a32", GIVES(bitsOf(flushed(std::abs(f(a))))), Result::single},
    {"copysign.f32 x32, a32, b32", GIVES((a & 0x80000000) | (b & 0x7fffffff)), Result::single},
    {"min.f32 x32, a32, b32", GIVES(bitsOf(least(f(a), f(b)))), Result::single},
    {"max.f32 x32, a32, b32", GIVES(bitsOf(-least(-f(a), -f(b)))), Result::single},
    {"min.NaN.f32 x32, a32, b32", GIVES(bitsOf(std::isunordered(f(a), f(b)) ? NAN : least(f(a), f(b)))), Result::single},
    {"setp.ne.f32 xp, a32, b32", GIVES(std::islessgreater(f(a), f(b)))},
    {"setp.equ.f32 xp, a32, b32", GIVES(std::isunordered(f(a), f(b)) || f(a) == f(b))},
    {"setp.gtu.f32 xp, a32, b32", GIVES(std::isunordered(f(a), f(b)) || f(a) > f(b))},
    {"setp.le.ftz.f32 xp, a32, b32", GIVES(flushed(f(a)) <= flushed(f(b)))},
    {"setp.nan.f32 xp, a32, b32", GIVES(std::isunordered(f(a), f(b)))},
    {"testp.subnormal.f32 xp, a32", GIVES(std::fpclassify(f(a)) == FP_SUBNORMAL)},
    {"cvt.rzi.s32.f32 x32, a32", GIVES(toInteger<s32>(std::trunc(f(a)), 0))},
    {"cvt.rni.u32.f32 x32, a32", GIVES(toInteger<u32>(std::nearbyint(f(a)), 0))},
    {"cvt.rmi.s16.f32 x16, a32", GIVES(toInteger<s16>(std::floor(f(a)), 0))},
    {"cvt.rpi.ftz.u64.f32 x64, a32", GIVES(toInteger<u64>(std::ceil(flushed(f(a))), u64{1} << 63))},
    {"cvt.rni.f32.f32 x32, a32", GIVES(bitsOf(std::nearbyint(f(a)))), Result::single},
    {"cvt.sat.f32.f32 x32, a32", GIVES(bitsOf(saturated(f(a))))},
    {"cvt.f64.f32 x64, a32", GIVES(bitsOf(double{f(a)})), Result::real},
    {"cvt.rn.f32.u32 x32, a32", GIVES(bitsOf(float(u32(a))))},
    {"cvt.rz.f32.s32 x32, a32", GIVES(rounding(FE_TOWARDZERO, [&] { return float(s32(a)); }))},
    {"cvt.rn.f16.f32 x16, a32", GIVES(h.round(f(a))), Result::half},
    {"cvt.rz.f16.f32 x16, a32", GIVES(h.round(f(a), FE_TOWARDZERO)), Result::half},
    {"cvt.rm.f16.f32 x16, a32", GIVES(h.round(f(a), FE_DOWNWARD)), Result::half},
    {"cvt.rn.relu.f16.f32 x16, a32", GIVES(std::signbit(f(a)) && !std::isnan(f(a)) ? 0 : h.round(f(a))), Result::half},
    {"cvt.rn.satfinite.f16.f32 x16, a32", GIVES(h.round(std::clamp(f(a), -65504.0F, 65504.0F))), Result::half},
    {"cvt.rn.bf16.f32 x16, a32", GIVES(brain.round(f(a))), Result::brain},
    {"cvt.rn.f16x2.f32 x32, a32, b32", GIVES(h.round(f(a)) << 16 | h.round(f(b)))},
    {"st.b32 [p], a32; red.add.f32 [p], b32; ld.b32 x32, [p]", GIVES(bitsOf(flushed(flushed(f(a)) + flushed(f(b))))), Result::single},
    {"st.shared.b32 [own], a32; red.shared.add.f32 [own], b32; ld.shared.b32 x32, [own]", GIVES(bitsOf(f(a) + f(b))), Result::single},
    {"st.b32 [genericOwn], a32; red.add.f32 [genericOwn], b32; ld.b32 x32, [genericOwn]", GIVES(bitsOf(f(a) + f(b))), Result::single},
    {"cvt.rna.tf32.f32 x32, 0f3F801000", GIVES(0x3f802000)},
};

const InstructionCase doubles[] = {
    {"sub.f64 x64, a64, b64", GIVES(bitsOf(d(a) - d(b))), Result::real},
    {"fma.rn.f64 x64, a64, b64, c64", GIVES(bitsOf(std::fma(d(a), d(b), d(c)))), Result::real},
    {"rcp.rn.f64 x64, a64", GIVES(bitsOf(1 / d(a))), Result::real},
    {"fma.rz.f64 x64, a64, b64, c64", GIVES(rounding(FE_TOWARDZERO, [&] { return std::fma(d(a), d(b), d(c)); })), Result::real},
    {"div.rm.f64 x64, a64, b64", GIVES(rounding(FE_DOWNWARD, [&] { return d(a) / d(b); })), Result::real},
    {"div.rz.f64 x64, a64, b64", GIVES(rounding(FE_TOWARDZERO, [&] { return d(a) / d(b); })), Result::real},
    {"mul.rp.f64 x64, a64, b64", GIVES(rounding(FE_UPWARD, [&] { return d(a) * d(b); })), Result::real},
    {"sub.rm.f64 x64, a64, b64", GIVES(rounding(FE_DOWNWARD, [&] { return d(a) - d(b); })), Result::real},
    {"add.rp.f64 x64, 1.0, 1e-300", GIVES(bitsOf(std::nextafter(1.0, 2.0)))},
    {"min.f64 x64, a64, b64", GIVES(bitsOf(least(d(a), d(b)))), Result::real},
    {"setp.ltu.f64 xp, a64, b64", GIVES(std::isunordered(d(a), d(b)) || d(a) < d(b))},
    {"cvt.rn.f32.f64 x32, a64", GIVES(bitsOf(float(d(a)))), Result::single},
    {"cvt.rp.f32.f64 x32, a64", GIVES(rounding(FE_UPWARD, [&] { return float(d(a)); })), Result::single},
    {"cvt.rz.f32.f64 x32, a64", GIVES(rounding(FE_TOWARDZERO, [&] { return float(d(a)); })), Result::single},
    {"cvt.rn.f16.f64 x16, a64", GIVES(h.round(d(a))), Result::half},
    {"cvt.rzi.s64.f64 x64, a64", GIVES(toInteger<s64>(std::trunc(d(a)), u64{1} << 63))},
    {"cvt.rni.s32.f64 x32, a64", GIVES(toInteger<s32>(std::nearbyint(d(a)), 0x80000000))},
    {"cvt.rmi.f64.f64 x64, a64", GIVES(bitsOf(std::floor(d(a)))), Result::real},
    {"cvt.rn.f64.u64 x64, a64", GIVES(bitsOf(double(a)))},
    {"cvt.rm.f64.s64 x64, a64", GIVES(rounding(FE_DOWNWARD, [&] { return double(s64(a)); }))},
    {"cvt.rn.bf16.u64 x16, a64", GIVES(brain.round(a))},
};

const InstructionCase halves[] = {
    {"cvt.f32.f16 x32, a16", GIVES(bitsOf(float(h(a)))), Result::single},
    {"cvt.f32.bf16 x32, a16", GIVES(bitsOf(float(brain(a)))), Result::single},
    {"cvt.rzi.s32.f16 x32, a16", GIVES(toInteger<s32>(std::trunc(h(a)), 0))},
    {"cvt.rn.f16.s16 x16, a16", GIVES(h.round(s16(a)))},
    {"cvt.rpi.f16.f16 x16, a16", GIVES(h.round(std::ceil(h(a)))), Result::half},
    {"add.f16 x16, a16, b16", GIVES(h.round(h(a) + h(b))), Result::half},
    {"mul.f16x2 x32, a32, b32", GIVES(h.round(h(a) * h(b)) | h.round(h(a >> 16) * h(b >> 16)) << 16)},
    {"fma.rn.f16 x16, a16, b16, c16", GIVES(h.fma(a, b, c)), Result::half},
    {"fma.rn.bf16 x16, a16, b16, c16", GIVES(brain.fma(a, b, c)), Result::brain},
    {"fma.rn.bf16 x16, 0x3f88, 0x3f88, 0x0001", GIVES(0x3f91)},  // the addend alone breaks a tie
    {"add.sat.f16 x16, a16, b16", GIVES(h.round(saturated(h(h.round(h(a) + h(b))))))},
    {"sub.rn.bf16 x16, a16, b16", GIVES(brain.round(brain(a) - brain(b))), Result::brain},
    {"neg.f16 x16, a16", GIVES(u16(a ^ 0x8000)), Result::half},
    {"max.bf16 x16, a16, b16", GIVES(brain.round(-least(-brain(a), -brain(b)))), Result::brain},
    {"setp.lt.f16x2 tp|xp, a32, b32", GIVES(h(a >> 16) < h(b >> 16))},
    {"set.ge.f16x2.f16x2 x32, a32, b32", GIVES((h(a) >= h(b) ? 0x3c00 : 0) | (h(a >> 16) >= h(b >> 16) ? 0x3c000000 : 0))},
};

const InstructionCase atomics[] = {
    {"add.f64", GIVES(bitsOf(d(a) + d(b))), Result::real},
    {"add.noftz.f16", GIVES(h.round(h(a) + h(b))), Result::half},
    {"add.noftz.bf16x2", GIVES(brain.round(brain(a) + brain(b)) | brain.round(brain(a >> 16) + brain(b >> 16)) << 16)},
};
// clang-format on

std::vector<Operands> withBothSigns(std::vector<u64> edges, int signBit) {
  for (std::size_t i = edges.size(); i-- != 0;) edges.push_back(edges[i] | u64{1} << signBit);
  return operandsFrom(edges);
}

template <typename Real>
std::vector<Operands> realOperands() {
  using Limits = std::numeric_limits<Real>;
  std::vector<u64> edges;
  for (const Real value : std::initializer_list<Real>{
           0, Limits::denorm_min(), Limits::min(), 0x1p-25, 0.1, 0.5, 1, 1.5, 2.5, 65520, 0x1p31, 0x1p32,
           0x1p63, Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    edges.push_back(bitsOf(value));
  }
  return withBothSigns(edges, 8 * sizeof(Real) - 1);
}

using Floats = EitherMode;
RUN_IN_BOTH_MODES(Floats);

TEST_P(Floats, SinglePrecisionIsExact) {
  checkInstructions(singles, realOperands<float>(), checking());
}

TEST_P(Floats, DoublePrecisionIsExact) {
  checkInstructions(doubles, realOperands<double>(), checking());
}

TEST_P(Floats, HalfPrecisionIsExact) {
  checkInstructions(
      halves, withBothSigns({0, 1, 0x3ff, 0x400, 0x3c00, 0x3c01, 0x3f80, 0x7bff, 0x7c00, 0x7f80, 0x7fff}, 15),
      checking());
}

TEST_P(Floats, AtomicSumsAreExact) {
  checkAtomics(atomics, withBothSigns({0, 1, 0x3c00, 0x7bff, 0x7c00, 0x3f807f80, bitsOf(0.1)}, 15),
               checking());
}

TEST_P(Floats, TheCallersRoundingModeIsNeitherUsedNorLost) {
  const Loaded module = kernelOf("ld.f32 %r0, [%mine]; div.rn.f32 %r0, 1.0, %r0; st.f32 [%mine], %r0;");
  const Kernel kernel = module.compile("k", checking());
  float value = 3;
  std::fesetround(FE_TOWARDZERO);
  EXPECT_TRUE(succeeds(module.run(kernel, shape(1, 1), &value)));
  EXPECT_EQ(std::fegetround(), FE_TOWARDZERO);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(bitsOf(value), 0x3eaaaaab);
}

}  // namespace
}  // namespace adsm::vgpu::test
