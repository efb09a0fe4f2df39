// Comparison and selection.
#include "libadsm/vgpu/engine/reals.hpp"

namespace adsm::vgpu {
namespace {

using ptx::Opcode;
using ptx::Type;

struct Test {
  std::string_view name, value;
};

// clang-format off
constexpr Test relations[] = {
    {"eq", "$0 == $1"}, {"ne", "($0 < $1) | ($0 > $1)"},
    {"lt", "$0 < $1"}, {"le", "$0 <= $1"}, {"gt", "$0 > $1"}, {"ge", "$0 >= $1"},
    {"lo", "$0 < $1"}, {"ls", "$0 <= $1"}, {"hi", "$0 > $1"}, {"hs", "$0 >= $1"},
    {"equ", "!(($0 < $1) | ($0 > $1))"}, {"neu", "$0 != $1"},
    {"ltu", "!($0 >= $1)"}, {"leu", "!($0 > $1)"}, {"gtu", "!($0 <= $1)"}, {"geu", "!($0 < $1)"},
    {"num", "($0 == $0) & ($1 == $1)"}, {"nan", "($0 != $0) | ($1 != $1)"},
};

// The PTX manual counts zero as normal.
constexpr Test properties[] = {
    {"finite", "__builtin_isfinite($0) != 0"}, {"infinite", "__builtin_isinf($0) != 0"},
    {"number", "$0 == $0"}, {"notanumber", "$0 != $0"},
    {"normal", "$0 == 0 || __builtin_isnormal($0)"},
    {"subnormal", "$0 != 0 && __builtin_isfinite($0) && !__builtin_isnormal($0)"},
};
// clang-format on

std::string_view takeTest(Emitter& emitter, std::span<const Test> tests) {
  for (const Test& test : tests) {
    if (emitter.take(test.name)) return test.value;
  }
  emitter.refuse("it names no known test");
}

std::string readComparable(Emitter& emitter, std::size_t index, Type type, int element) {
  const std::string value = emitter.read(index, type);
  return ptx::isFloat(type) ? widen(value, type, element, emitter.take("ftz") && type != Type::f64) : value;
}

std::string compare(Emitter& emitter, Type type, int element) {
  const bool plainlyUnequal = !ptx::isFloat(type) && emitter.take("ne");
  return fill(plainlyUnequal ? "$0 != $1" : takeTest(emitter, relations),
              {readComparable(emitter, 1, type, element), readComparable(emitter, 2, type, element)});
}

std::string combine(Emitter& emitter, const std::string& test) {
  static constexpr std::string_view operators[] = {"&", "|", "^"};
  const auto operation = emitter.takeOneOf({"and", "or", "xor"});
  return operation ? fill("($0) $1 $2", {test, operators[*operation], emitter.read(3, Type::pred)}) : test;
}

void emitSetPredicate(Emitter& emitter) {
  const Type type = emitter.type();
  const std::string test = compare(emitter, type, 0);
  if (emitter.operand(0).kind != ptx::Operand::Kind::pair) {
    emitter.write(Type::pred, combine(emitter, test));
    return;
  }
  const std::string second = emitter.temporary(
      "u32", combine(emitter, isPacked(type) ? compare(emitter, type, 1) : "!(" + test + ")"));
  emitter.write(emitter.firstResult(), Type::pred, combine(emitter, test));
  emitter.write(emitter.secondResult(), Type::pred, second);
}

void emitSet(Emitter& emitter) {
  const Type result = emitter.type(0);
  const Type source = emitter.type(1);
  static constexpr std::string_view ones[] = {"0x3c00", "0x3f80", "0x3f800000",
                                              "0x3f800000"};  // by AdsmFormat
  if (result == Type::f64) emitter.refuse();
  const auto element = [&](int index) {
    return fill("($0) ? $1 : 0", {combine(emitter, compare(emitter, source, index)),
                                  ptx::isFloat(result) ? ones[formatOf(result)] : "~0u"});
  };
  emitter.writeBits(emitter.operand(0), result,
                    isPacked(source) ? packHalves(element(0), element(1)) : element(0));
}

void emitSelect(Emitter& emitter, const std::string& condition) {
  const Type type = emitter.type();
  emitter.writeBits(emitter.operand(0), type,
                    fill("$0 ? $1 : $2", {condition, emitter.readBits(emitter.operand(1), type),
                                          emitter.readBits(emitter.operand(2), type)}));
}

}  // namespace

bool emitComparison(Emitter& emitter) {
  switch (emitter.opcode()) {
    case Opcode::setp: emitSetPredicate(emitter); return true;
    case Opcode::set: emitSet(emitter); return true;
    case Opcode::selp: emitSelect(emitter, emitter.read(3, Type::pred)); return true;
    case Opcode::slct:
      emitSelect(emitter, readComparable(emitter, 3, emitter.type(1), 0) + " >= 0");
      return true;
    case Opcode::testp:
      emitter.write(Type::pred, fill(takeTest(emitter, properties), {emitter.read(1, emitter.type())}));
      return true;
    default: return false;
  }
}

}  // namespace adsm::vgpu
