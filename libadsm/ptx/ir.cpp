#include "libadsm/ptx/ir.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <unordered_map>

namespace adsm::ptx {
namespace {

struct TypeFacts {
  std::string_view name;
  unsigned size;
};

// In the order of Type.
constexpr std::array<TypeFacts, 24> typeFacts{{
    {"", 0},      {"pred", 0}, {"b8", 1},     {"b16", 2},   {"b32", 4},   {"b64", 8},
    {"b128", 16}, {"u8", 1},   {"u16", 2},    {"u32", 4},   {"u64", 8},   {"s8", 1},
    {"s16", 2},   {"s32", 4},  {"s64", 8},    {"u16x2", 4}, {"s16x2", 4}, {"f16", 2},
    {"f16x2", 4}, {"bf16", 2}, {"bf16x2", 4}, {"tf32", 4},  {"f32", 4},   {"f64", 8},
}};
static_assert(typeFacts.size() == static_cast<std::size_t>(Type::f64) + 1);

// In the order of Space.
constexpr std::array<std::string_view, 6> spaceNames{"generic", "param", "global",
                                                     "shared",  "local", "const"};

Opcode opcodeNamed(std::string_view name) {
  // Never destroyed: modules may be parsed while the process exits.
  static const auto& opcodes = *new std::unordered_map<std::string_view, Opcode>{
#define ADSM_OPCODE(identifier, text) {text, Opcode::identifier},
#include "libadsm/ptx/opcodes.def"
#undef ADSM_OPCODE
  };
  const auto found = opcodes.find(name);
  return found == opcodes.end() ? Opcode::unknown : found->second;
}

void addModifier(Instruction& instruction, std::string_view modifier) {
  instruction.modifiers.emplace_back(modifier);
  if (const auto type = typeNamed(modifier)) {
    instruction.types.push_back(*type);
  } else if (modifier == "v2" || modifier == "v4" || modifier == "v8") {
    instruction.vectorWidth = modifier[1] - '0';
  } else if (instruction.space == Space::generic) {
    instruction.space = spaceNamed(modifier).value_or(Space::generic);
  }
}

std::optional<std::uint32_t> findNamed(const auto& items, std::string_view name) {
  for (std::uint32_t index = 0; index < items.size(); ++index) {
    if (items[index].name == name) return index;
  }
  return std::nullopt;
}

}  // namespace

unsigned sizeOf(Type type) {
  return typeFacts[static_cast<std::size_t>(type)].size;
}

bool isSigned(Type type) {
  return (type >= Type::s8 && type <= Type::s64) || type == Type::s16x2;
}

bool isFloat(Type type) {
  return type >= Type::f16;
}

std::string_view nameOf(Type type) {
  return typeFacts[static_cast<std::size_t>(type)].name;
}

std::optional<Type> typeNamed(std::string_view name) {
  if (name.size() < 2) return std::nullopt;
  for (std::size_t index = 1; index < typeFacts.size(); ++index) {
    const std::string_view candidate = typeFacts[index].name;
    if (candidate[0] == name[0] && candidate[1] == name[1] && candidate == name)
      return static_cast<Type>(index);
  }
  return std::nullopt;
}

std::string_view nameOf(Space space) {
  return spaceNames[static_cast<std::size_t>(space)];
}

std::optional<Space> spaceNamed(std::string_view name) {
  name = name.substr(0, name.find(':'));
  for (std::size_t index = 1; index < spaceNames.size(); ++index) {
    if (spaceNames[index] == name) return static_cast<Space>(index);
  }
  return std::nullopt;
}

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

std::string Instruction::spelling() const {
  std::string text = name;
  for (const std::string& modifier : modifiers) text.append(".").append(modifier);
  return text;
}

const Operand& Instruction::callee() const {
  return operands.at(operands.at(0).kind == Operand::Kind::list ? 1 : 0);
}

Instruction makeInstruction(std::string_view spelling, std::vector<Operand> operands) {
  Instruction instruction;
  std::size_t dot = spelling.find('.');
  instruction.name = spelling.substr(0, dot);
  instruction.opcode = opcodeNamed(instruction.name);
  instruction.modifiers.reserve(std::ranges::count(spelling, '.'));
  while (dot != std::string_view::npos) {
    spelling.remove_prefix(dot + 1);
    dot = spelling.find('.');
    addModifier(instruction, spelling.substr(0, dot));
  }
  instruction.operands = std::move(operands);
  return instruction;
}

unsigned Module::architecture() const {
  unsigned number = 0;
  std::from_chars(target.data() + (target.find('_') + 1), target.data() + target.size(), number);
  return number;
}

std::optional<std::uint32_t> Module::findFunction(std::string_view name) const {
  return findNamed(functions, name);
}

std::optional<std::uint32_t> Module::findVariable(std::string_view name) const {
  return findNamed(variables, name);
}

ParameterLayout parameterLayout(const Function& kernel) {
  ParameterLayout layout;
  for (const Operand& parameter : kernel.parameters) {
    const Variable& variable = kernel.variables.at(parameter.index);
    const std::uint32_t offset =
        (layout.size + variable.alignment - 1) / variable.alignment * variable.alignment;
    layout.slots.push_back({offset, static_cast<std::uint32_t>(variable.size)});
    layout.size = offset + variable.size;
  }
  return layout;
}

}  // namespace adsm::ptx
