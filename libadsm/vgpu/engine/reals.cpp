#include "libadsm/vgpu/engine/reals.hpp"

namespace adsm::vgpu {

using ptx::Type;

bool isPacked(Type type) {
  return type == Type::f16x2 || type == Type::bf16x2;
}

bool isNative(Type type) {
  return type == Type::f32 || type == Type::f64;
}

Type elementOf(Type type) {
  return type == Type::f16x2 ? Type::f16 : type == Type::bf16x2 ? Type::bf16 : type;
}

AdsmFormat formatOf(Type type) {
  switch (elementOf(type)) {
    case Type::f16: return adsmF16;
    case Type::bf16: return adsmBf16;
    case Type::tf32: return adsmTf32;
    case Type::f32: return adsmF32;
    default: return adsmF64;
  }
}

std::optional<AdsmRounding> takeRounding(Emitter& emitter) {
  const auto rounding = emitter.takeOneOf({"rn", "rz", "rm", "rp", "rna"});
  return rounding ? std::optional(static_cast<AdsmRounding>(*rounding)) : std::nullopt;
}

std::string widen(const std::string& value, Type type, int element, bool flush) {
  // By AdsmFormat: as it is, and flushed.
  static constexpr std::string_view patterns[][2] = {
      {"fromHalf($0)", "fromHalf(flushHalf($0))"},
      {"F32((u32)$0 << 16)", "flushSingle(F32((u32)$0 << 16))"},
      {"F32($0)", "flushSingle(F32($0))"},
      {"$0", "flushSingle($0)"},
      {"$0", "flushDouble($0)"}};
  return fill(patterns[formatOf(type)][flush ? 1 : 0], {element == 0 ? value : "(" + value + " >> 16)"});
}

std::string narrow(Emitter& emitter, const std::string& value, Type type, AdsmRounding rounding) {
  if (type == Type::f64 || (type == Type::f32 && rounding == adsmToNearest)) {
    return fill("($0)($1)", {cType(type), value});
  }
  const std::string bits = emitter.callHost(
      "roundReal", fill("$0, $1, $2", {value, std::to_string(formatOf(type)), std::to_string(rounding)}));
  return fill(type == Type::f32 ? "F32($0)" : "(u32)$0", {bits});
}

std::string limit(Emitter& emitter, std::string value, Type type, bool flush) {
  if (isNative(type)) {
    const std::string_view width = type == Type::f32 ? "Single" : "Double";
    if (flush) value = fill("flush$0($1)", {width, value});
    return emitter.take("sat") ? fill("saturate$0($1)", {width, value}) : value;
  }
  // By AdsmFormat: the sign bit, infinity, the greatest finite value, and 1.
  static constexpr std::string_view constants[][4] = {
      {"0x8000", "0x7c00", "0x7bff", "0x3c00"},
      {"0x8000", "0x7f80", "0x7f7f", "0x3f80"},
      {"0x80000000", "0x7f800000", "0x7f7fe000", "0x3f800000"}};
  const auto apply = [&](std::string_view pattern) {
    const auto& row = constants[formatOf(type)];
    value = fill(pattern, {emitter.temporary("u32", value), row[0], row[1], row[2], row[3]});
  };
  if (flush) apply("($0 & $2 ? $0 : $0 & $1)");
  if (emitter.take("sat")) apply("($0 > $2 ? 0 : MIN($0, $4))");
  if (emitter.take("relu")) apply("($0 & $1 ? 0 : $0)");
  if (emitter.take("satfinite")) apply("(($0 & ~$1) == $2 ? ($0 & $1) | $3 : $0)");
  return value;
}

std::string packHalves(const std::string& low, const std::string& high) {
  return fill("(u16)($0) | (u32)($1) << 16", {low, high});
}

}  // namespace adsm::vgpu
