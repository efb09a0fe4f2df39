// Integer arithmetic, logic and moves.
#include "libadsm/vgpu/engine/emitter.hpp"

namespace adsm::vgpu {
namespace {

using ptx::Opcode;
using ptx::Operand;
using ptx::Type;

struct Rule {
  Opcode opcode;
  std::string_view modifier, secondModifier;
  // The result, then each source: t has the instruction's type, w twice its width, u is u32 and s is s32.
  std::string_view operands;
  // $1 to $4 are the sources, $5 the type, $6 its unsigned twin, $7 twice its width, $8 its bits, $9 1 if
  // signed.
  std::string_view value;
  Form form = Form::vector;
};

// The first rule that fits is used. Signed overflow wraps: the compiler is told so.
// clang-format off
constexpr Rule rules[] = {
    {Opcode::add, "sat", "", "ttt", "CLAMP((s64)$1 + $2, -0x80000000l, 0x7fffffffl)"},
    {Opcode::add, "", "", "ttt", "$1 + $2"},
    {Opcode::sub, "sat", "", "ttt", "CLAMP((s64)$1 - $2, -0x80000000l, 0x7fffffffl)"},
    {Opcode::sub, "", "", "ttt", "$1 - $2"},
    {Opcode::mul, "lo", "", "ttt", "$1 * $2"},
    {Opcode::mul, "hi", "", "ttt", "($7)$1 * $2 >> $8"},
    {Opcode::mul, "wide", "", "wtt", "($7)$1 * $2"},
    {Opcode::mad, "lo", "", "tttt", "$1 * $2 + $3"},
    {Opcode::mad, "hi", "sat", "tttt", "CLAMP(((s64)$1 * $2 >> 32) + $3, -0x80000000l, 0x7fffffffl)"},
    {Opcode::mad, "hi", "", "tttt", "(($7)$1 * $2 >> $8) + $3"},
    {Opcode::mad, "wide", "", "wttw", "($7)$1 * $2 + $3"},
    {Opcode::mul24, "lo", "", "ttt", "($1 << 8 >> 8) * ($2 << 8 >> 8)"},
    {Opcode::mul24, "hi", "", "ttt", "($7)($1 << 8 >> 8) * ($2 << 8 >> 8) >> 16"},
    {Opcode::mad24, "lo", "", "tttt", "($1 << 8 >> 8) * ($2 << 8 >> 8) + $3"},
    {Opcode::mad24, "hi", "sat", "tttt",
     "CLAMP(((s64)($1 << 8 >> 8) * ($2 << 8 >> 8) >> 16) + $3, -0x80000000l, 0x7fffffffl)"},
    {Opcode::mad24, "hi", "", "tttt", "(($7)($1 << 8 >> 8) * ($2 << 8 >> 8) >> 16) + $3"},
    {Opcode::sad, "", "", "tttt", "$3 + ($1 < $2 ? $2 - $1 : $1 - $2)"},
    // A GPU does not trap on these.
    {Opcode::div, "", "", "ttt", "$2 == 0 ? ($5)-1 : $9 && $2 == ($5)-1 ? -$1 : $1 / $2", Form::scalar},
    {Opcode::rem, "", "", "ttt", "$2 == 0 ? $1 : $9 && $2 == ($5)-1 ? 0 : $1 % $2", Form::scalar},
    {Opcode::abs, "", "", "tt", "$1 < 0 ? -$1 : $1"},
    {Opcode::neg, "", "", "tt", "-$1"},
    {Opcode::min, "relu", "", "ttt", "MAX(MIN($1, $2), 0)"},
    {Opcode::min, "", "", "ttt", "MIN($1, $2)"},
    {Opcode::max, "relu", "", "ttt", "MAX(MAX($1, $2), 0)"},
    {Opcode::max, "", "", "ttt", "MAX($1, $2)"},
    {Opcode::popc, "", "", "ut", "__builtin_popcountll($1)", Form::scalar},
    {Opcode::clz, "", "", "ut", "$1 ? __builtin_clzll($1) - (64 - $8) : $8", Form::scalar},
    {Opcode::bfind, "shiftamt", "", "ut",
     "$1 == 0 || ($9 && $1 == ($5)-1) ? -1 : __builtin_clzll($1 < 0 ? ~$1 : $1) - (64 - $8)", Form::scalar},
    {Opcode::bfind, "", "", "ut",
     "$1 == 0 || ($9 && $1 == ($5)-1) ? -1 : 63 - __builtin_clzll($1 < 0 ? ~$1 : $1)", Form::scalar},
    {Opcode::fns, "", "", "uuus", "findNthSet($1, $2, $3)", Form::scalar},
    {Opcode::brev, "", "", "tt", "reverseBits($1) >> (64 - $8)", Form::scalar},
    {Opcode::bfe, "", "", "ttuu", "extractBits($1, $2 & 255, $3 & 255, $8, $9)"},
    {Opcode::bfi, "", "", "tttuu",
     "($3 & 255) >= $8 ? $2 : $2 ^ (($2 ^ $1 << ($3 & 255)) & ($5)LOW_BITS($4 & 255) << ($3 & 255))"},
    {Opcode::szext, "wrap", "", "ttu", "extractBits($1, 0, $2 & 31, 32, $9)"},
    {Opcode::szext, "clamp", "", "ttu", "extractBits($1, 0, MIN($2, 32), 32, $9)"},
    {Opcode::bmsk, "wrap", "", "uuu", "LOW_BITS($2 & 31) << ($1 & 31)"},
    {Opcode::bmsk, "clamp", "", "uuu", "LOW_BITS($2) << MIN($1, 32)"},
    {Opcode::and_, "", "", "ttt", "$1 & $2"},
    {Opcode::or_, "", "", "ttt", "$1 | $2"},
    {Opcode::xor_, "", "", "ttt", "$1 ^ $2"},
    {Opcode::not_, "pred", "", "tt", "$1 ^ 1"},
    {Opcode::not_, "", "", "tt", "~$1"},
    {Opcode::cnot, "", "", "tt", "$1 == 0"},
    {Opcode::shl, "", "", "ttu", "$2 >= $8 ? 0 : $1 << $2"},
    {Opcode::shr, "", "", "ttu", "$2 >= $8 ? ($9 ? $1 >> ($8 - 1) : 0) : $1 >> $2"},
    {Opcode::shf, "l", "wrap", "uuuu", "((u64)$2 << 32 | $1) << ($3 & 31) >> 32"},
    {Opcode::shf, "l", "clamp", "uuuu", "((u64)$2 << 32 | $1) << MIN($3, 32) >> 32"},
    {Opcode::shf, "r", "wrap", "uuuu", "((u64)$2 << 32 | $1) >> ($3 & 31)"},
    {Opcode::shf, "r", "clamp", "uuuu", "((u64)$2 << 32 | $1) >> MIN($3, 32)"},
};
// clang-format on

Type widened(Type type) {
  switch (type) {
    case Type::s16: return Type::s32;
    case Type::s32: return Type::s64;
    case Type::u16: return Type::u32;
    default: return Type::u64;
  }
}

std::string wideType(Type type) {
  return fill("$0$1", {ptx::isSigned(type) ? "s" : "u", std::to_string(16 * ptx::sizeOf(type))});
}

std::string applyRule(const Rule& rule, Type type, const std::vector<std::string>& sources) {
  const unsigned bytes = ptx::sizeOf(type);
  return fill(rule.value,
              {"", sources[1], sources[2], sources[3], sources[4], cType(type), unsignedType(bytes),
               wideType(type), std::to_string(8 * bytes), ptx::isSigned(type) ? "1" : "0"});
}

void emitRule(Emitter& emitter, const Rule& rule) {
  const Type type = emitter.type();
  const auto typeOf = [&](char letter) {
    return letter == 't' ? type : letter == 'w' ? widened(type) : letter == 'u' ? Type::u32 : Type::s32;
  };
  emitter.take(rule.modifier);
  emitter.take(rule.secondModifier);
  if (rule.form == Form::scalar) emitter.keepScalar();
  std::vector<std::string> sources(5);
  for (std::size_t i = 1; i < rule.operands.size(); ++i)
    sources[i] = emitter.read(i, typeOf(rule.operands[i]));
  if (type != Type::u16x2 && type != Type::s16x2) {
    emitter.write(typeOf(rule.operands[0]), applyRule(rule, type, sources));
    return;
  }
  const Type element = type == Type::u16x2 ? Type::u16 : Type::s16;
  const auto half = [&](std::string_view shift) {
    std::vector<std::string> halves = sources;
    for (std::string& source : halves) source = fill("(($0)($1 >> $2))", {cType(element), source, shift});
    return applyRule(rule, element, halves);
  };
  emitter.write(Type::u32, fill("(u16)($0) | (u32)($1) << 16", {half("0"), half("16")}));
}

// The flag is the adder's carry. A subtraction adds the complement, so after one it is set if nothing was
// borrowed.
void emitCarryChain(Emitter& emitter) {
  const Opcode opcode = emitter.opcode();
  const Type type = emitter.type();
  const std::string bits = std::to_string(8 * ptx::sizeOf(type));
  const bool subtracts = opcode == Opcode::sub || opcode == Opcode::subc;
  std::string left = emitter.read(1, type);
  std::string right = emitter.read(2, type);
  if (opcode == Opcode::mad || opcode == Opcode::madc) {
    const bool high = emitter.requireOneOf({"lo", "hi"}) == 1;
    left = fill("(($0)$1 * $2 >> $3)", {wideType(type), left, right, high ? bits : "0"});
    right = emitter.read(3, type);
  }
  const std::uint32_t flag = emitter.scope().carryRegister();
  const bool carriesIn = opcode == Opcode::addc || opcode == Opcode::subc || opcode == Opcode::madc;
  const std::string carry = carriesIn ? "(" + emitter.readRegister(flag) + " & 1)" : subtracts ? "1" : "0";
  const std::string wide = unsignedType(2 * ptx::sizeOf(type));
  const std::string sum = emitter.temporary(
      wide, fill("($0)(u$1)$2 + (u$1)$3$4 + $5", {wide, bits, left, subtracts ? "~" : "", right, carry}));
  emitter.keepScalar();
  emitter.write(type, sum);
  if (emitter.take("cc")) emitter.writeRegister(flag, sum + " >> " + bits);
}

void emitLookupTable(Emitter& emitter) {
  const Operand& table = emitter.operand(4);
  if (table.kind != Operand::Kind::integer) emitter.refuse("its table is not a constant");
  std::string value = "0";
  for (int row = 0; row < 8; ++row) {
    if ((table.value >> row & 1) == 0) continue;
    value += " | (~0u";
    for (int i = 1; i <= 3; ++i)
      value += ((row >> (3 - i) & 1) != 0 ? " & " : " & ~") + emitter.read(i, Type::b32);
    value += ")";
  }
  const std::string result = emitter.temporary("u32", value);
  if (const auto operation = emitter.takeOneOf({"and", "or"})) {
    emitter.write(
        emitter.secondResult(), Type::pred,
        fill("($0 != 0) $1 $2", {result, *operation == 0 ? "&" : "|", emitter.read(5, Type::pred)}));
  }
  emitter.write(emitter.firstResult(), Type::b32, result);
}

void emitPermute(Emitter& emitter) {
  // For each mode, the four selectors that the low two bits choose among.
  static constexpr const char* modes[] = {"0x6543543243213210", "0x0123701267015670", "0x3333222211110000",
                                          "0x3333322232113210", "0x3210221011100000", "0x3232101032321010"};
  std::string selectors = emitter.read(3, Type::b32);
  if (const auto mode = emitter.takeOneOf({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"})) {
    selectors = fill("$0 >> 16 * ($1 & 3)", {modes[*mode], selectors});
  }
  emitter.keepScalar();
  emitter.write(Type::b32, fill("permuteBytes((u64)$1 << 32 | $0, $2)",
                                {emitter.read(1, Type::b32), emitter.read(2, Type::b32), selectors}));
}

void emitDotProduct(Emitter& emitter) {
  const int terms = emitter.opcode() == Opcode::dp4a ? 4 : 2;
  const int firstByte = terms == 2 && emitter.requireOneOf({"lo", "hi"}) == 1 ? 2 : 0;
  const auto part = [&](int source, int bits, int index) {
    return fill("($0$1)($2 >> $3)",
                {ptx::isSigned(emitter.type(source - 1)) ? "s" : "u", std::to_string(bits),
                 emitter.read(source, Type::u32), std::to_string(bits * index)});
  };
  std::string value = emitter.read(3, Type::u32);
  for (int i = 0; i < terms; ++i)
    value += fill(" + $0 * $1", {part(1, 32 / terms, i), part(2, 8, firstByte + i)});
  emitter.write(Type::u32, value);
}

Type bitsOfSize(Emitter& emitter, std::size_t bytes) {
  for (const Type type : {Type::b8, Type::b16, Type::b32, Type::b64}) {
    if (ptx::sizeOf(type) == bytes) return type;
  }
  emitter.refuse("its vector does not divide its type");
}

void emitMove(Emitter& emitter) {
  const Type type = emitter.type();
  const Operand& destination = emitter.operand(0);
  const Operand& source = emitter.operand(1);
  const bool packs = source.kind == Operand::Kind::vector;
  const bool unpacks = destination.kind == Operand::Kind::vector;
  if (!packs && !unpacks) {
    emitter.writeBits(destination, type, emitter.readBits(source, type));
    return;
  }
  const std::vector<Operand>& elements = (packs ? source : destination).elements;
  if (packs && unpacks && elements.size() == destination.elements.size() && emitter.takeOneOf({"v2", "v4"})) {
    std::vector<std::string> values;
    values.reserve(elements.size());
    for (const Operand& element : elements)
      values.push_back(emitter.temporary("u64", emitter.readBits(element, type)));
    for (std::size_t i = 0; i < values.size(); ++i)
      emitter.writeBits(destination.elements[i], type, values[i]);
    return;
  }
  const Type element = bitsOfSize(emitter, elements.empty() ? 0 : ptx::sizeOf(type) / elements.size());
  const std::string wholeType = unsignedType(ptx::sizeOf(type));
  std::string whole = packs ? "0" : emitter.temporary(wholeType, emitter.readBits(source, type));
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const std::string shift = std::to_string(8 * ptx::sizeOf(element) * i);
    if (packs) {
      whole += fill(" | ($0)$1 << $2", {wholeType, emitter.read(elements[i], element), shift});
    } else {
      emitter.write(elements[i], element, fill("$0 >> $1", {whole, shift}));
    }
  }
  if (packs) emitter.writeBits(destination, type, whole);
}

}  // namespace

bool emitInteger(Emitter& emitter) {
  const ptx::Instruction& instruction = emitter.instruction();
  switch (emitter.opcode()) {
    case Opcode::mov: emitMove(emitter); return true;
    case Opcode::lop3: emitLookupTable(emitter); return true;
    case Opcode::prmt: emitPermute(emitter); return true;
    case Opcode::dp2a:
    case Opcode::dp4a: emitDotProduct(emitter); return true;
    case Opcode::addc:
    case Opcode::subc:
    case Opcode::madc: emitCarryChain(emitter); return true;
    case Opcode::add:
    case Opcode::sub:
    case Opcode::mad:
      if (!instruction.has("cc")) break;
      emitCarryChain(emitter);
      return true;
    default: break;
  }
  const auto fits = [&](std::string_view modifier) { return modifier.empty() || instruction.has(modifier); };
  for (const Rule& rule : rules) {
    if (rule.opcode != emitter.opcode() || !fits(rule.modifier) || !fits(rule.secondModifier)) continue;
    if (ptx::isFloat(emitter.type())) return false;
    emitRule(emitter, rule);
    return true;
  }
  return false;
}

}  // namespace adsm::vgpu
