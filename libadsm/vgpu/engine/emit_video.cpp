// The video instructions: arithmetic on the bytes and halves of a register.
#include "libadsm/vgpu/engine/emitter.hpp"

namespace adsm::vgpu {
namespace {

using ptx::Type;

struct Operation {
  std::string_view name, value;
};

constexpr Operation operations[] = {
    {"vadd", "$0 + $1"},     {"vsub", "$0 - $1"},     {"vabsdiff", "$0 < $1 ? $1 - $0 : $0 - $1"},
    {"vmin", "MIN($0, $1)"}, {"vmax", "MAX($0, $1)"}, {"vavrg", "($0 + $1 + ($0 + $1 >= 0)) >> 1"},
    {"vshl", "$0 << $1"},    {"vshr", "$0 >> $1"},
};

// Part of a register.
struct Field {
  int bits = 32, index = 0;
};

Field fieldOf(const std::string& selector) {
  return selector.size() == 2 ? Field{selector[0] == 'b' ? 8 : 16, (selector[1] - '0') & 3} : Field{};
}

std::string extract(const std::string& value, Type type, Field field) {
  return fill("((s64)($0$1)($2 >> $3))", {ptx::isSigned(type) ? "s" : "u", std::to_string(field.bits), value,
                                          std::to_string(field.bits * field.index)});
}

std::string merge(const std::string& whole, const std::string& part, Field field) {
  return fill("($0 ^ (($0 ^ $1 << $2) & LOW_BITS($3) << $2))",
              {whole, part, std::to_string(field.bits * field.index), std::to_string(field.bits)});
}

std::string compute(Emitter& emitter, const Operation& operation, const std::string& a, const std::string& b,
                    int resultBits) {
  std::string result = emitter.temporary("s64", fill(operation.value, {a, b}));
  if (!emitter.take("sat")) return result;
  const std::int64_t low = ptx::isSigned(emitter.type()) ? -(std::int64_t{1} << (resultBits - 1)) : 0;
  const std::int64_t high = low + (std::int64_t{1} << resultBits) - 1;
  return emitter.temporary("s64",
                           fill("CLAMP($0, $1l, $2l)", {result, std::to_string(low), std::to_string(high)}));
}

void emitScalar(Emitter& emitter, const Operation& operation) {
  const auto source = [&](int i) {
    return extract(emitter.read(i, Type::u32), emitter.type(i), fieldOf(emitter.operand(i).name));
  };
  std::string b = source(2);
  if (operation.name.starts_with("vsh")) {
    b = fill(emitter.requireOneOf({"clamp", "wrap"}) == 0 ? "MIN($0, 32)" : "($0 & 31)", {b});
  }
  const Field destination = fieldOf(emitter.operand(0).name);
  std::string result = compute(emitter, operation, source(1), b, destination.bits);
  if (const auto second = emitter.takeOneOf({"add", "min", "max"})) {
    static constexpr std::string_view values[] = {"$0 + $1", "MIN($0, $1)", "MAX($0, $1)"};
    result = fill(values[*second], {result, emitter.read(3, emitter.type())});
  } else if (destination.bits != 32) {
    result = merge(emitter.read(3, Type::u32), result, destination);
  }
  emitter.write(Type::u32, result);
}

void emitPacked(Emitter& emitter, const Operation& operation, int count) {
  const int bits = 32 / count;
  const std::string both = emitter.temporary(
      "u64", fill("(u64)$1 << 32 | $0", {emitter.read(1, Type::u32), emitter.read(2, Type::u32)}));
  const bool accumulates = emitter.take("add");
  const std::string& written = emitter.operand(0).name;
  std::string result = emitter.read(3, Type::u32);
  for (int i = 0; i < count; ++i) {
    if (!written.empty() && written.find(static_cast<char>('0' + i)) == std::string::npos) continue;
    const auto source = [&](int which) {
      const std::string& selector = emitter.operand(which).name;
      const bool chosen = static_cast<int>(selector.size()) == count + 1;
      const int index = chosen ? (selector[count - i] - '0') & (2 * count - 1) : (which - 1) * count + i;
      return extract(both, emitter.type(which), {bits, index});
    };
    const std::string part = compute(emitter, operation, source(1), source(2), bits);
    result = emitter.temporary(
        "u32", accumulates ? fill("$0 + $1", {result, part}) : merge(result, part, {bits, i}));
  }
  emitter.write(Type::u32, result);
}

}  // namespace

bool emitVideo(Emitter& emitter) {
  std::string_view name = emitter.instruction().name;
  const int count = name.ends_with('4') ? 4 : name.ends_with('2') ? 2 : 1;
  if (count != 1) name.remove_suffix(1);
  for (const Operation& operation : operations) {
    if (operation.name != name) continue;
    emitter.keepScalar();
    if (count == 1) {
      emitScalar(emitter, operation);
    } else {
      emitPacked(emitter, operation, count);
    }
    return true;
  }
  return false;
}

}  // namespace adsm::vgpu
