// The expected values follow the pseudo-code of the PTX manual, bit by bit where it does.
#include <algorithm>
#include <limits>

#include "tests/vgpu/engine/harness.hpp"
#include "tests/vgpu/engine/instruction_table.hpp"

namespace adsm::vgpu::test {
namespace {

using u128 = __uint128_t;
using s128 = __int128_t;

template <typename Type>
std::make_unsigned_t<Type> saturated(s128 value) {
  return std::clamp<s128>(value, std::numeric_limits<Type>::min(), std::numeric_limits<Type>::max());
}

template <typename BitAt>
u64 fromBits(unsigned width, BitAt bitAt) {
  u64 value = 0;
  for (unsigned i = 0; i < width; ++i) value |= (bitAt(i) & u64{1}) << i;
  return value;
}

u64 extract(u64 a, u8 position, u8 length, unsigned width, bool isSigned) {
  const u64 sign = isSigned && length != 0 ? a >> std::min<unsigned>(position + length - 1, width - 1) : 0;
  return fromBits(
      width, [&](unsigned i) { return i < length && position + i < width ? a >> (position + i) : sign; });
}

u64 insert(u64 a, u64 b, u8 position, u8 length, unsigned width) {
  return fromBits(width, [&](unsigned i) {
    return i >= position && i - position < length ? a >> (i - position) : b >> i;
  });
}

u32 permute(u32 a, u32 b, u32 selectors) {
  return fromBits(32, [&](unsigned i) {
    const u32 selector = selectors >> i / 8 * 4;
    return ((selector & 4) != 0 ? b : a) >> (selector % 4 * 8 + ((selector & 8) != 0 ? 7 : i % 8));
  });
}

// The manual's table for a mode of prmt: for each selector, the bytes from the highest to the lowest.
u32 permuteByTable(u32 a, u32 b, u32 c, std::array<u32, 4> table) {
  return permute(a, b, table[c % 4]);
}

s64 low24(u64 x) {
  return static_cast<s64>(x % (1 << 23)) - static_cast<s64>(x & 1 << 23);
}

template <typename Term>
u32 sumOverBytes(Term term) {
  return term(0) + term(8) + term(16) + term(24);
}

u128 joined(u64 high, u64 low) {
  return u128{high} << 64 | low;
}

// clang-format off
const InstructionCase arithmetic[] = {
    {"add.s16 x16, a16, b16", GIVES(u16(a + b))},
    {"add.u64 x64, a64, -5", GIVES(a - 5)},
    {"add.sat.s32 x32, a32, b32", GIVES(saturated<s32>(s64{s32(a)} + s32(b)))},
    {"sub.sat.s32 x32, a32, b32", GIVES(saturated<s32>(s64{s32(a)} - s32(b)))},
    {"add.s16x2 x32, a32, b32", GIVES(u16(a + b) | u32((a >> 16) + (b >> 16)) << 16)},
    {"mul.lo.u16 x16, a16, b16", GIVES(u16(a * b))},
    {"mul.hi.u16 x16, a16, b16", GIVES(a % 65536 * (b % 65536) / 65536)},
    {"mul.hi.s32 x32, a32, b32", GIVES(u32(s64{s32(a)} * s32(b) >> 32))},
    {"mul.hi.u64 x64, a64, b64", GIVES(u128{a} * b >> 64)},
    {"mul.hi.s64 x64, a64, b64", GIVES(s128{s64(a)} * s64(b) >> 64)},
    {"mul.wide.s16 x32, a16, b16", GIVES(u32(s16(a) * s16(b)))},
    {"mul.wide.u32 x64, a32, b32", GIVES(u64{u32(a)} * u32(b))},
    {"mul.wide.s32 x64, a32, -3", GIVES(s64{s32(a)} * -3)},
    {"mad.lo.s64 x64, a64, b64, c64", GIVES(a * b + c)},
    {"mad.wide.s32 x64, a32, b32, c64", GIVES(s64{s32(a)} * s32(b) + c)},
    {"mad.hi.u32 x32, a32, b32, c32", GIVES(u32((u64{u32(a)} * u32(b) >> 32) + c))},
    {"mad.hi.sat.s32 x32, a32, b32, c32", GIVES(saturated<s32>((s64{s32(a)} * s32(b) >> 32) + s32(c)))},
    {"mul24.lo.s32 x32, a32, b32", GIVES(u32(low24(a) * low24(b)))},
    {"mul24.hi.u32 x32, a32, b32", GIVES(a % (1 << 24) * (b % (1 << 24)) >> 16)},
    {"mad24.hi.s32 x32, a32, b32, c32", GIVES(u32((low24(a) * low24(b) >> 16) + c))},
    {"sad.s32 x32, a32, b32, c32", GIVES(u32(std::abs(s64{s32(a)} - s32(b)) + c))},
    {"div.s32 x32, a32, b32", GIVES(u32(u32(b) == 0 ? -1 : s64{s32(a)} / s32(b)))},
    {"div.u16 x16, a16, b16", GIVES(u16(b) == 0 ? 0xffff : u16(a) / u16(b))},
    {"div.u64 x64, a64, b64", GIVES(b == 0 ? ~u64{0} : a / b)},
    {"rem.s64 x64, a64, b64", GIVES(b == 0 ? a : u64(s128{s64(a)} % s64(b)))},
    {"rem.u32 x32, a32, b32", GIVES(u32(b) == 0 ? u32(a) : u32(a) % u32(b))},
    {"abs.s16 x16, a16", GIVES(u16(std::abs(s16(a))))},
    {"neg.s32 x32, a32", GIVES(u32(-a))},
    {"min.s16 x16, a16, b16", GIVES(u16(std::min<s16>(a, b)))},
    {"max.u64 x64, a64, b64", GIVES(std::max(a, b))},
    {"max.relu.s32 x32, a32, b32", GIVES(std::max({s32(a), s32(b), 0}))},
    {"min.u16x2 x32, a32, b32", GIVES(std::min<u16>(a, b) | u32{std::min<u16>(a >> 16, b >> 16)} << 16)},
    {"add.cc.u64 t64, a64, b64; addc.u64 x64, c64, a64", GIVES((joined(c, a) + joined(a, b)) >> 64)},
    {"sub.cc.u64 t64, a64, b64; subc.u64 x64, c64, a64", GIVES((joined(c, a) - joined(a, b)) >> 64)},
    {"sub.cc.s32 t32, a32, b32; subc.cc.s32 t32, c32, a32; subc.s32 x32, 0, 0",
     GIVES((c << 32 | u32(a)) < (a << 32 | u32(b)) ? ~0U : 0)},
    {"mad.lo.cc.u32 t32, a32, b32, c32; madc.hi.u32 x32, a32, b32, 0", GIVES((u64{u32(a)} * u32(b) + u32(c)) >> 32)},
    {"dp4a.s32.u32 x32, a32, b32, c32", GIVES(u32(c + sumOverBytes([&](int at) { return s8(a >> at) * u8(b >> at); })))},
    {"dp2a.hi.u32.s32 x32, a32, b32, c32", GIVES(u32(c + u16(a) * s8(b >> 16) + u16(a >> 16) * s8(b >> 24)))},
    {"vabsdiff4.u32.u32.u32.add x32, a32, b32, c32",
     GIVES(u32(c + sumOverBytes([&](int at) { return std::abs(u8(a >> at) - u8(b >> at)); })))},
    {"vadd4.s32.s32.s32.sat x32, a32, b32, c32",
     GIVES(sumOverBytes([&](int at) { return u32{saturated<s8>(s8(a >> at) + s8(b >> at))} << at; }))},
    {"vsub2.u32.u32.u32 x32.h0, a32.h01, b32.h32, c32", GIVES((c & 0xffff0000) | u16((a >> 16) - b))},
    {"vshl.u32.u32.u32.clamp.add x32, a32, b32.b0, c32", GIVES(u32((a << std::min<int>(u8(b), 32)) + c))},
    {"vmin.s32.s32.s32.max x32, a32.h1, b32, c32", GIVES(u32(std::max(std::min<s32>(s16(a >> 16), b), s32(c))))},
};

const InstructionCase bits[] = {
    {"popc.b64 x32, a64", GIVES(std::popcount(a))},
    {"clz.b32 x32, a32", GIVES(std::countl_zero(u32(a)))},
    {"clz.b64 x32, a64", GIVES(std::countl_zero(a))},
    {"bfind.u32 x32, a32", GIVES(u32(std::bit_width(u32(a)) - 1))},
    {"bfind.s64 x32, a64", GIVES(u32(std::bit_width(s64(a) < 0 ? ~a : a) - 1))},
    {"bfind.shiftamt.u32 x32, a32", GIVES(u32(a) == 0 ? ~0U : std::countl_zero(u32(a)))},
    {"brev.b32 x32, a32", GIVES(fromBits(32, [&](unsigned i) { return a >> (31 - i); }))},
    {"brev.b64 x64, a64", GIVES(fromBits(64, [&](unsigned i) { return a >> (63 - i); }))},
    {"bfe.u32 x32, a32, b32, c32", GIVES(extract(a, b, c, 32, false))},
    {"bfe.s32 x32, a32, b32, c32", GIVES(extract(a, b, c, 32, true))},
    {"bfe.s64 x64, a64, b32, c32", GIVES(extract(a, b, c, 64, true))},
    {"bfi.b32 x32, a32, b32, c32, 9", GIVES(insert(a, b, c, 9, 32))},
    {"bfi.b64 x64, a64, b64, 20, c32", GIVES(insert(a, b, 20, c, 64))},
    {"szext.wrap.s32 x32, a32, b32", GIVES(extract(a, 0, b % 32, 32, true))},
    {"szext.clamp.u32 x32, a32, b32", GIVES(fromBits(32, [&](unsigned i) { return i < u32(b) ? a >> i : 0; }))},
    {"bmsk.clamp.b32 x32, a32, b32", GIVES(fromBits(32, [&](unsigned i) { return i >= u32(a) && i - u32(a) < u32(b); }))},
    {"bmsk.wrap.b32 x32, 1, 2", GIVES(6)},
    {"fns.b32 x32, 0xaaaaaaaa, 3, 1", GIVES(3)},
    {"fns.b32 x32, 0xaaaaaaaa, 2, 1", GIVES(3)},
    {"fns.b32 x32, 0xaaaaaaaa, 2, -1", GIVES(1)},
    {"not.b16 x16, a16", GIVES(u16(~a))},
    {"cnot.b32 x32, a32", GIVES(u32(a) == 0)},
    {"setp.lt.u64 tp, a64, b64; not.pred tp, tp; xor.pred xp, tp, cp", GIVES((a >= b) != (c % 2 == 1))},
    {"lop3.b32 x32, a32, b32, c32, 0x1a", GIVES(u32(((a & b) | c) ^ a))},
    {"shl.b16 x16, a16, b32", GIVES(u16(a << std::min<u32>(b, 16)))},
    {"shl.b64 x64, a64, b32", GIVES(u128{a} << std::min<u32>(b, 64))},
    {"shr.u32 x32, a32, b32", GIVES(u64{u32(a)} >> std::min<u32>(b, 32))},
    {"shr.s16 x16, a16, b32", GIVES(u16(s16(a) >> std::min<u32>(b, 16)))},
    {"shr.s64 x64, a64, b32", GIVES(s128{s64(a)} >> std::min<u32>(b, 64))},
    {"shf.l.wrap.b32 x32, a32, a32, c32", GIVES(std::rotl(u32(a), c % 32))},
    {"shf.r.clamp.b32 x32, a32, b32, c32", GIVES(u32((b << 32 | u32(a)) >> std::min<u32>(c, 32)))},
    {"prmt.b32 x32, a32, b32, c32", GIVES(permute(a, b, c))},
    {"prmt.b32.f4e x32, a32, b32, c32", GIVES(permuteByTable(a, b, c, {0x3210, 0x4321, 0x5432, 0x6543}))},
    {"prmt.b32.b4e x32, a32, b32, c32", GIVES(permuteByTable(a, b, c, {0x5670, 0x6701, 0x7012, 0x0123}))},
    {"prmt.b32.ecl x32, a32, b32, c32", GIVES(permuteByTable(a, b, c, {0x3210, 0x3211, 0x3222, 0x3333}))},
    {"mov.b64 x64, {a16, b16, c16, 7}", GIVES(u16(a) | u64{u16(b)} << 16 | u64{u16(c)} << 32 | u64{7} << 48)},
    {"mov.b64 {_, x32}, a64", GIVES(a >> 32)},
    {"{ .reg .b128 w; mov.b128 w, {a64, b64}; mov.b128 {t64, x64}, w; } mov.b64 x64, x64", GIVES(b)},
    {"mov.b32 x32, a32; @!cp mov.b32 x32, b32", GIVES(u32(c % 2 == 1 ? a : b))},
    {"setp.le.s16 xp, a16, b16", GIVES(s16(a) <= s16(b))},
    {"setp.hi.u32 xp, a32, b32", GIVES(u32(a) > u32(b))},
    {"setp.ne.and.b64 tp|xp, a64, b64, !cp", GIVES(a == b && c % 2 == 0)},
    {"set.gt.u32.s32 x32, a32, b32", GIVES(s32(a) > s32(b) ? ~0U : 0)},
    {"set.eq.or.f32.u16 x32, a16, b16, cp", GIVES(u16(a) == u16(b) || c % 2 == 1 ? std::bit_cast<u32>(1.0F) : 0)},
    {"selp.b64 x64, a64, -1, cp", GIVES(c % 2 == 1 ? a : ~u64{0})},
    {"slct.u16.s32 x16, a16, b16, c32", GIVES(u16(s32(c) >= 0 ? a : b))},
    {"cvt.s64.s8 x64, a32", GIVES(s64{s8(a)})},
    {"cvt.u64.s32 x64, a32", GIVES(s64{s32(a)})},
    {"cvt.s8.u32 x16, a32", GIVES(u16(s8(a)))},
    {"cvt.sat.u8.s32 x32, a32", GIVES(saturated<u8>(s32(a)))},
    {"cvt.sat.s32.u64 x32, a64", GIVES(saturated<s32>(a))},
    {"cvt.sat.s16.s64 x16, a64", GIVES(saturated<s16>(s64(a)))},
    {"cvt.pack.sat.u8.s32.b32 x32, a32, b32, c32", GIVES(u32(c << 16) | saturated<u8>(s32(a)) << 8 | saturated<u8>(s32(b)))},
};

const InstructionCase atomics[] = {
    {"add.s32", GIVES(u32(a + b))},
    {"add.u64", GIVES(a + b)},
    {"min.s32", GIVES(u32(std::min<s32>(a, b)))},
    {"min.u64", GIVES(std::min(a, b))},
    {"max.u32", GIVES(std::max<u32>(a, b))},
    {"max.s64", GIVES(std::max<s64>(a, b))},
    {"inc.u32", GIVES(u32(a) >= u32(b) ? 0 : u32(a + 1))},
    {"dec.u32", GIVES(u32(u32(a) == 0 || u32(a) > u32(b) ? b : a - 1))},
    {"and.b64", GIVES(a & b)},
    {"or.b32", GIVES(u32(a | b))},
    {"xor.b64", GIVES(a ^ b)},
    {"exch.b64", GIVES(b)},
    {"cas.b16", GIVES(u16(u16(a) == u16(b) ? c : a))},
    {"cas.b64", GIVES(a == b ? c : a)},
};
// clang-format on

std::vector<Operands> integerOperands() {
  std::vector<u64> edges{0, 1, 2, 5, 15, 16, 31, 32, 33, 63, 64, 200, ~u64{0}, ~u64{1}, 0x0123456789abcdef};
  for (const int bit : {7, 15, 23, 31, 32, 63})
    edges.insert(edges.end(), {u64{1} << bit, (u64{1} << bit) - 1});
  return operandsFrom(edges);
}

using Integers = EitherMode;
RUN_IN_BOTH_MODES(Integers);

TEST_P(Integers, ArithmeticAgreesWithTheManual) {
  checkInstructions(arithmetic, integerOperands(), checking());
}

TEST_P(Integers, AtomicsAgreeWithTheManual) {
  checkAtomics(atomics, integerOperands(), checking());
}

TEST_P(Integers, BitOperationsAgreeWithTheManual) {
  checkInstructions(bits, integerOperands(), checking());
}

}  // namespace
}  // namespace adsm::vgpu::test
