#include "libadsm/vgpu/engine/emitter.hpp"

#include <algorithm>
#include <bit>

namespace adsm::vgpu {
namespace {

using ptx::Operand;
using ptx::Type;
using Kind = Operand::Kind;

std::string literal(std::uint64_t bits) {
  return std::to_string(bits) + (bits >> 32 != 0 ? "ul" : "u");
}

// A literal has the instruction's type, however it was written.
std::uint64_t literalBits(const Operand& source, Type type) {
  const auto bits = static_cast<std::uint64_t>(source.value);
  if (type == Type::pred) return bits != 0 ? 1 : 0;
  const bool isSingle = type == Type::f32 || (source.kind == Kind::float64 && type == Type::b32);
  if (!isSingle && type != Type::f64) return bits;
  if (source.kind == (isSingle ? Kind::float32 : Kind::float64)) return bits;
  const double value = source.kind == Kind::integer   ? static_cast<double>(source.value)
                       : source.kind == Kind::float32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                                                      : std::bit_cast<double>(bits);
  return isSingle ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                  : std::bit_cast<std::uint64_t>(value);
}

std::string bitsType(Type type) {
  return ptx::isFloat(type) ? unsignedType(ptx::sizeOf(type)) : cType(type);
}

}  // namespace

unsigned Scope::registerBytes(std::uint32_t index) const {
  return index < function.registers.size() ? std::max(ptx::sizeOf(function.registers[index].type), 4U) : 4;
}

std::string fill(std::string_view pattern, std::initializer_list<std::string_view> arguments) {
  std::string text;
  for (std::size_t at = 0; (at = pattern.find('$')) != std::string_view::npos;
       pattern.remove_prefix(at + 2)) {
    text.append(pattern.substr(0, at)).append(arguments.begin()[pattern[at + 1] - '0']);
  }
  return text.append(pattern);
}

std::string unsignedType(unsigned bytes) {
  return fill("u$0", {std::to_string(8 * bytes)});
}

std::string cType(Type type) {
  if (type == Type::pred) return "u32";
  const bool native = type == Type::f32 || type == Type::f64 || (ptx::isSigned(type) && type != Type::s16x2);
  return native ? std::string(ptx::nameOf(type)) : unsignedType(ptx::sizeOf(type));
}

std::string registerName(std::uint32_t index) {
  return fill("r$0", {std::to_string(index)});
}

std::span<const Operand> elementsOf(const Operand& operand) {
  return operand.kind == Kind::vector ? std::span(operand.elements) : std::span(&operand, 1);
}

Emitter::Emitter(const Scope& scope, const ptx::Instruction& instruction)
    : scope_(scope), instruction_(instruction), taken_(instruction.modifiers.size()) {
  for (const Type type : instruction.types) take(ptx::nameOf(type));
}

const Operand& Emitter::operand(std::size_t index) const {
  if (index >= operandCount()) refuse("it has too few operands");
  return instruction_.operands[index];
}

Type Emitter::type(std::size_t index) const {
  if (index >= instruction_.types.size()) refuse("a type is missing or unknown");
  return instruction_.types[index];
}

void Emitter::refuse(std::string_view reason) const {
  throw CompileError(fill("kernel $0: virtual GPUs cannot run the instruction $1 (PTX line $2)$3$4",
                          {scope_.kernelName, instruction_.spelling(), std::to_string(instruction_.line),
                           reason.empty() ? "" : ": ", reason}));
}

bool Emitter::take(std::string_view modifier) {
  bool found = false;
  for (std::size_t i = 0; i < taken_.size(); ++i) {
    if (instruction_.modifiers[i] == modifier) taken_[i] = found = true;
  }
  return found;
}

std::optional<std::size_t> Emitter::takeOneOf(std::initializer_list<std::string_view> modifiers) {
  for (std::size_t i = 0; i < modifiers.size(); ++i) {
    if (take(modifiers.begin()[i])) return i;
  }
  return std::nullopt;
}

std::size_t Emitter::requireOneOf(std::initializer_list<std::string_view> modifiers) {
  const auto choice = takeOneOf(modifiers);
  if (!choice) refuse(fill("it needs a modifier such as .$0", {*modifiers.begin()}));
  return *choice;
}

void Emitter::ignore(std::initializer_list<std::string_view> prefixes) {
  for (std::size_t i = 0; i < taken_.size(); ++i) {
    for (const std::string_view prefix : prefixes) {
      if (instruction_.modifiers[i].starts_with(prefix)) taken_[i] = true;
    }
  }
}

std::string Emitter::readRegister(std::uint32_t index) {
  statement().reads.push_back(index);
  return registerName(index);
}

const Operand& Emitter::resolve(const Operand& source) const {
  const ptx::Instruction* move = source.kind == Kind::reg ? scope_.constants[source.index] : nullptr;
  return move != nullptr ? move->operands[1] : source;
}

std::string Emitter::addressOf(const Operand& variable) {
  const auto plus = [&](std::uint64_t base) { return literal(base + variable.value); };
  if (variable.kind == Kind::localVariable) {
    const ptx::Space space = scope_.function.variables[variable.index].space;
    std::string offset = plus(scope_.frame.offsets[variable.index]);
    if (space == ptx::Space::global || space == ptx::Space::constant)
      refuse("its variable is not the module's");
    if (space == ptx::Space::shared || scope_.frame.isKernelArgument[variable.index]) return offset;
    statement().varies = true;
    return fill("((u64)frame + $0)", {offset});
  }
  const ptx::Space space = scope_.module.variables[variable.index].space;
  if (space == ptx::Space::shared) return plus(scope_.layout.sharedOffsets[variable.index]);
  if (space != ptx::Space::global && space != ptx::Space::constant)
    refuse("its variable is not a function's");
  const std::string index = std::to_string(variable.index);
  return fill("($0 + $1)",
              {invariant("u64", "variable" + index, "warp->block->variables[" + index + "]"), plus(0)});
}

std::string Emitter::readBits(const Operand& source, Type type) {
  std::string bits;
  switch (source.kind) {
    case Kind::reg:
      if (const ptx::Instruction* move = scope_.constants[source.index]) {
        bits = readBits(move->operands[1], move->type());
      } else {
        bits = readRegister(source.index);
      }
      if (source.negated) return "(" + bits + " ^ 1)";
      if (bits == registerName(source.index) &&
          bitsType(type) == unsignedType(scope_.registerBytes(source.index)))
        return bits;
      break;
    case Kind::special: bits = readSpecialRegister(*this, source.name); break;
    case Kind::integer:
    case Kind::float32:
    case Kind::float64: bits = literal(literalBits(source, type)); break;
    case Kind::localVariable:
    case Kind::moduleVariable: bits = addressOf(source); break;
    case Kind::function: bits = literal(functionAddress(source.index)); break;
    default: refuse("an operand is not a value");
  }
  return fill("(($0)$1)", {bitsType(type), bits});
}

std::string Emitter::read(const Operand& source, Type type) {
  return fill(type == Type::f32 ? "F32($0)" : type == Type::f64 ? "F64($0)" : "$0", {readBits(source, type)});
}

void Emitter::writeRegister(std::uint32_t index, const std::string& value) {
  statement().writes.push_back(index);
  code(fill("$0 = $1; ", {registerName(index), value}));
}

void Emitter::writeBits(const Operand& destination, Type type, const std::string& value) {
  if (destination.kind == Kind::sink) return;
  if (destination.kind != Kind::reg) refuse("its result is not a register");
  writeRegister(destination.index, fill("($0)($1)", {bitsType(type), value}));
}

void Emitter::write(const Operand& destination, Type type, const std::string& value) {
  writeBits(destination, type,
            fill(type == Type::f32   ? "B32($0)"
                 : type == Type::f64 ? "B64($0)"
                                     : "$0",
                 {value}));
}

const Operand& Emitter::firstResult() const {
  return operand(0).kind == Kind::pair ? operand(0).elements.front() : operand(0);
}

const Operand& Emitter::secondResult() const {
  static const Operand sink;
  return operand(0).kind == Kind::pair ? operand(0).elements.back() : sink;
}

std::string Emitter::temporary(const std::string& type, const std::string& value) {
  std::string name = fill("t$0", {std::to_string(temporaries_++)});
  code(fill("$0 $1 = $2; ", {type, name, value}));
  return name;
}

std::string Emitter::invariant(std::string_view type, const std::string& name, const std::string& value) {
  statement().invariants.push_back(fill("$0 const $1 = $2;", {type, name, value}));
  return name;
}

std::string Emitter::blockField(std::string_view type, const std::string& name) {
  return invariant(type, name, "warp->block->" + name);
}

std::string Emitter::callHost(std::string_view function, const std::string& arguments) {
  keepScalar();
  return fill("$0->$1($2)", {blockField("const struct AdsmHost*", "host"), function, arguments});
}

std::string Emitter::stack() {
  keepScalar();
  statement().varies = true;
  return fill("($0 + lane * $1)", {invariant("char*", "stacks", "warp->stacks"),
                                   invariant("u64", "stackBytes", "warp->stackBytes")});
}

void Emitter::raise(Effect effect) {
  statement().effect = std::max(statement().effect, effect);
}

void Emitter::poll(bool sharedMemory) {
  raise(Effect::ordered);
  keepScalar();
  // Code from before independent thread scheduling uses volatile shared memory to work in lock step, not to
  // wait.
  statement().polling = sharedMemory ? 1 : pollingLimit / 16;
}

Step& Emitter::end(Exit exit) {
  ended_ = true;
  return translation_.ending.emplace(Step{.exit = exit, .line = instruction_.line});
}

Translation Emitter::finish() {
  for (std::size_t i = 0; i < taken_.size(); ++i) {
    if (!taken_[i]) refuse("the modifier ." + instruction_.modifiers[i] + " is not supported here");
  }
  if (translation_.ending && instruction_.guard) {
    std::swap(statement(), translation_.condition);
    code(read(*instruction_.guard, Type::pred));
    std::swap(statement(), translation_.condition);
  }
  for (const bool ended : {false, true}) {
    ended_ = ended;
    Statement& part = statement();
    if (part.text.empty()) continue;
    if (instruction_.guard) {
      part.text = fill("if ($0) { $1}", {read(*instruction_.guard, Type::pred), part.text});
      part.reads.insert(part.reads.end(), part.writes.begin(), part.writes.end());
    } else if (temporaries_ != 0) {
      part.text = fill("{ $0}", {part.text});
    }
  }
  if (!translation_.ending) translation_.statement.instruction = &instruction_;
  return std::move(translation_);
}

Translation translateInstruction(const Scope& scope, const ptx::Instruction& instruction) {
  Emitter emitter(scope, instruction);
  for (const auto family : {emitMemory, emitControl, emitComparison, emitConversion, emitFloat, emitInteger,
                            emitVideo, emitTexture}) {
    if (family(emitter)) return emitter.finish();
  }
  emitter.refuse();
}

}  // namespace adsm::vgpu
