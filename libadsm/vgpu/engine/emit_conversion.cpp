// cvt, between every two of the integer and floating-point types.
#include "libadsm/vgpu/engine/reals.hpp"

namespace adsm::vgpu {
namespace {

using ptx::Type;

// The least value of an integer type, the greatest, and one more than that as a real.
struct Range {
  std::string low, high, beyond;
};

Range rangeOf(unsigned bits, bool isSigned) {
  const std::string magnitude = std::to_string(isSigned ? bits - 1 : bits);
  return {isSigned ? "(s64)~LOW_BITS(" + magnitude + ")" : "0", "LOW_BITS(" + magnitude + ")",
          "0x1p" + magnitude + "f"};
}

Range rangeOf(Type type) {
  return rangeOf(8 * ptx::sizeOf(type), ptx::isSigned(type));
}

std::string saturate(const std::string& integer, const Range& range) {
  return fill("CLAMP((s128)$0, (s128)$1, (s128)$2)", {integer, range.low, range.high});
}

// A source as an f32 or f64, rounded to a whole number if the instruction says so.
std::string readReal(Emitter& emitter, std::size_t index, Type type) {
  static constexpr std::string_view functions[] = {"rint", "trunc", "floor", "ceil"};
  std::string value = widen(emitter.read(index, type), type, 0, emitter.take("ftz") && type == Type::f32);
  const auto rounding = emitter.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  if (!rounding) return value;
  return fill("__builtin_$0$1($2)", {functions[*rounding], type == Type::f64 ? "" : "f", value});
}

std::string realToInteger(Emitter& emitter, Type to, Type from) {
  emitter.take("sat");  // it saturates anyway
  const std::string value = emitter.temporary(from == Type::f64 ? "f64" : "f32", readReal(emitter, 1, from));
  const Range range = rangeOf(to);
  const bool nanIsTopBit = from == Type::f64 || ptx::sizeOf(to) == 8;
  const std::string nan = nanIsTopBit ? "(u64)1 << " + std::to_string(8 * ptx::sizeOf(to) - 1) : "0";
  return fill("$0 != $0 ? ($1)($2) : $0 <= $3 ? ($1)$3 : $0 >= $5 ? ($1)$4 : ($1)$0",
              {value, cType(to), nan, range.low, range.high, range.beyond});
}

std::string integerToReal(Emitter& emitter, Type to, Type from, AdsmRounding rounding) {
  const std::string value = emitter.read(1, from);
  if (isNative(to) && rounding == adsmToNearest) return fill("($0)$1", {cType(to), value});
  const std::string bits = emitter.callHost(
      "roundInteger", fill("$0, $1, $2, $3", {value, ptx::isSigned(from) ? "1" : "0",
                                              std::to_string(formatOf(to)), std::to_string(rounding)}));
  return fill(to == Type::f32 ? "F32($0)" : to == Type::f64 ? "F64($0)" : "$0", {bits});
}

std::string toReal(Emitter& emitter, std::size_t index, Type to, Type from) {
  const AdsmRounding rounding = takeRounding(emitter).value_or(adsmToNearest);
  const std::string value = ptx::isFloat(from) ? narrow(emitter, readReal(emitter, index, from), to, rounding)
                                               : integerToReal(emitter, to, from, rounding);
  return limit(emitter, value, to, emitter.take("ftz") && to == Type::f32);
}

void emitPack(Emitter& emitter) {
  const Type to = emitter.type();
  const unsigned bits = 8 * ptx::sizeOf(to);
  if (bits > 16 || !emitter.take("sat")) emitter.refuse();
  const auto part = [&](std::size_t index) {
    return fill("(u32)(u$0)$1",
                {std::to_string(bits), saturate(emitter.read(index, Type::s32), rangeOf(to))});
  };
  const std::string rest = bits == 16 ? "0" : emitter.read(3, Type::b32);
  emitter.write(Type::b32, fill("$0 << 16 | $1 << $2 | $3", {rest, part(1), std::to_string(bits), part(2)}));
}

}  // namespace

bool emitConversion(Emitter& emitter) {
  if (emitter.opcode() != ptx::Opcode::cvt) return false;
  const Type to = emitter.type(0);
  const Type from = emitter.type(1);
  if (emitter.take("pack")) {
    emitPack(emitter);
  } else if (isPacked(to)) {
    emitter.write(to, packHalves(toReal(emitter, 2, to, from), toReal(emitter, 1, to, from)));
  } else if (ptx::isFloat(to)) {
    emitter.write(to, toReal(emitter, 1, to, from));
  } else if (ptx::isFloat(from)) {
    emitter.write(to, realToInteger(emitter, to, from));
  } else {
    const std::string value = emitter.read(1, from);
    emitter.write(to, emitter.take("sat") ? saturate(value, rangeOf(to)) : value);
  }
  return true;
}

}  // namespace adsm::vgpu
