// Floating-point arithmetic. An approximate instruction gets the accurate result, which is within its error.
#include "libadsm/vgpu/engine/reals.hpp"

namespace adsm::vgpu {
namespace {

using ptx::Opcode;
using ptx::Type;

struct Rule {
  Opcode opcode;
  int sources;
  std::string_view value;  // $0 to $2 are the sources; $3 is the suffix of C's functions for the type
  Form form = Form::vector;
  std::optional<AdsmArithmetic> directed = std::nullopt;
  std::string_view directedOperands = "";
};

constexpr Rule rules[] = {
    {Opcode::add, 2, "$0 + $1", Form::vector, adsmAdd, "$0, $1, 0"},
    {Opcode::sub, 2, "$0 - $1", Form::vector, adsmAdd, "$0, -$1, 0"},
    {Opcode::mul, 2, "$0 * $1", Form::vector, adsmMultiply, "$0, $1, 0"},
    {Opcode::fma, 3, "__builtin_fma$3($0, $1, $2)", Form::vector, adsmFusedMultiplyAdd, "$0, $1, $2"},
    {Opcode::mad, 3, "__builtin_fma$3($0, $1, $2)", Form::vector, adsmFusedMultiplyAdd, "$0, $1, $2"},
    {Opcode::div, 2, "$0 / $1", Form::vector, adsmDivide, "$0, $1, 0"},
    {Opcode::rcp, 1, "1 / $0", Form::vector, adsmDivide, "1, $0, 0"},
    {Opcode::sqrt, 1, "__builtin_sqrt$3($0)", Form::vector, adsmSquareRoot, "$0, 0, 0"},
    {Opcode::rsqrt, 1, "1 / __builtin_sqrt$3($0)"},
    {Opcode::abs, 1, "__builtin_fabs$3($0)"},
    {Opcode::neg, 1, "-$0"},
    {Opcode::copysign, 2, "__builtin_copysign$3($1, $0)"},
    {Opcode::ex2, 1, "__builtin_exp2$3($0)", Form::scalar},
    {Opcode::lg2, 1, "__builtin_log2$3($0)", Form::scalar},
    {Opcode::sin, 1, "__builtin_sin$3($0)", Form::scalar},
    {Opcode::cos, 1, "__builtin_cos$3($0)", Form::scalar},
    {Opcode::tanh, 1, "__builtin_tanh$3($0)", Form::scalar},
    {Opcode::min, 2, ""},
    {Opcode::max, 2, ""},
};

// A NaN loses to a number, and -0 is less than +0.
std::string extremum(Emitter& emitter, Type type, const std::string& a, const std::string& b) {
  const bool least = emitter.opcode() == Opcode::min;
  const std::string_view bits = type == Type::f32 ? "32" : "64";
  if (emitter.take("xorsign") && emitter.take("abs")) {
    const auto magnitude = [&](const std::string& x) {
      return emitter.temporary(cType(type), "__builtin_fabs(" + x + ")");
    };
    return fill(
        "__builtin_copysign($0, F$3(B$3($1) ^ B$3($2)))",
        {fill("__builtin_$0($1, $2)", {least ? "fmin" : "fmax", magnitude(a), magnitude(b)}), a, b, bits});
  }
  return fill("($0 == $1 ? F$2(B$2($0) $3 B$2($1)) : ($0 $4 $1) | ($1 != $1) ? $0 : $1)",
              {a, b, bits, least ? "|" : "&", least ? "<" : ">"});
}

std::string compute(Emitter& emitter, const Rule& rule, int element) {
  const Type type = emitter.type();
  // Half precision is worked in double precision, which has room for the exact result or rounds harmlessly.
  const Type working = type == Type::f32 ? Type::f32 : Type::f64;
  const bool flush = emitter.take("ftz");
  const AdsmRounding rounding = takeRounding(emitter).value_or(adsmToNearest);
  std::string sources[3];
  for (int i = 0; i < rule.sources; ++i) {
    sources[i] = widen(emitter.read(i + 1, type), type, element, flush);
    if (rule.value.empty() || !isNative(type)) sources[i] = emitter.temporary(cType(working), sources[i]);
  }
  const auto apply = [&](std::string_view pattern) {
    return fill(pattern, {sources[0], sources[1], sources[2], working == Type::f32 ? "f" : ""});
  };

  std::string value = apply(rule.value);
  if (rule.value.empty()) {
    if (emitter.operandCount() != 3) emitter.refuse("only two sources are supported");
    value = extremum(emitter, working, sources[0], sources[1]);
    if (emitter.take("NaN")) value = apply("($0 != $0) | ($1 != $1) ? F32(0x7fffffff) : ") + value;
  } else if (type == Type::f32 && rule.sources == 3 && rounding != adsmToNearest &&
             rounding != adsmToNearestAway) {
    // expf and its like use these, so they do not go to the host.
    value = apply(rounding == adsmToZero ? "singleToZero(fmaToOdd($0, $1, $2))"
                  : rounding == adsmUp   ? "singleUp(fmaToOdd($0, $1, $2))"
                                         : "-singleUp(fmaToOdd(-$0, $1, -$2))");
  } else if (rounding != adsmToNearest) {
    if (!rule.directed || !isNative(type) || rounding == adsmToNearestAway)
      emitter.refuse("it cannot round so");
    value = emitter.callHost(type == Type::f32 ? "directedSingle" : "directedDouble",
                             fill("$0, $1, $2", {std::to_string(*rule.directed), std::to_string(rounding),
                                                 apply(rule.directedOperands)}));
  } else if (rule.sources == 3 && !isNative(type)) {
    value = apply("fmaToOdd($0, $1, $2)");
  }
  return limit(emitter, isNative(type) ? value : narrow(emitter, value, type, adsmToNearest), type, flush);
}

}  // namespace

bool emitFloat(Emitter& emitter) {
  const Type type = emitter.instruction().type();
  if (!ptx::isFloat(type)) return false;
  for (const Rule& rule : rules) {
    if (rule.opcode != emitter.opcode()) continue;
    emitter.takeOneOf({"approx", "full"});
    if (rule.form == Form::scalar) emitter.keepScalar();
    const std::string low = compute(emitter, rule, 0);
    emitter.write(type, isPacked(type) ? packHalves(low, compute(emitter, rule, 1)) : low);
    return true;
  }
  return false;
}

}  // namespace adsm::vgpu
