#include "libadsm/ptx/parser/declaration.hpp"

#include <algorithm>
#include <bit>

#include "libadsm/ptx/limits.hpp"
#include "libadsm/ptx/parser/constant.hpp"

namespace adsm::ptx {
namespace {

using Kind = Operand::Kind;

std::uint32_t parseAlignment(Lexer& lexer) {
  const std::uint64_t alignment = parseCount(lexer, limits::alignment, "an alignment");
  if (!std::has_single_bit(alignment)) lexer.fail("an alignment must be a power of two");
  return alignment;
}

void parsePointee(Lexer& lexer, Variable& variable) {
  variable.pointee = Space::generic;
  if (lexer.at(Token::Kind::directive) && !lexer.at(".align")) {
    variable.pointee = spaceNamed(lexer.peek().text.substr(1));
    if (!variable.pointee) lexer.failExpecting("a state space");
    lexer.take();
  }
  if (lexer.accept(".align")) variable.pointeeAlignment = parseAlignment(lexer);
}

// Fills in a variable's initial value. `extents` are its dimensions, outermost first; only that one may be 0.
class InitialiserParser {
 public:
  InitialiserParser(Lexer& lexer, ModuleScope& scope, Variable& variable,
                    const std::vector<std::uint64_t>& extents)
      : lexer_(lexer), scope_(scope), variable_(variable), extents_(extents), width_(sizeOf(variable.type)) {}

  // Returns the number of bytes that the items stand for.
  std::uint64_t parse(std::size_t dimension, std::uint64_t offset) {
    if (dimension == extents_.size()) {
      parseElement(offset);
      return width_;
    }
    std::uint64_t stride = width_, count = 0;
    for (std::size_t inner = dimension + 1; inner < extents_.size(); ++inner) stride *= extents_[inner];
    lexer_.expect("{");
    if (!lexer_.at("}")) do {
        if (count == extents_[dimension] && count != 0)
          lexer_.fail(quoted(variable_.name) + " has too many initial values");
        lexer_.checkLimit(offset + count * stride, limits::initialBytes,
                          "the size of initial values in bytes");
        parse(dimension + 1, offset + count++ * stride);
      } while (lexer_.accept(","));
    lexer_.expect("}");
    return count * stride;
  }

 private:
  void parseElement(std::uint64_t offset) {
    if (!atConstant(lexer_)) {
      Relocation relocation = parseAddress(offset);
      if (width_ != sizeof(std::uint64_t)) lexer_.fail("an address as an initial value needs a 64-bit type");
      variable_.relocations.push_back(std::move(relocation));
      return store(offset, 0);
    }
    const Operand constant = parseConstant(lexer_);
    if (!lexer_.accept("(")) return store(offset, bitsOf(constant));

    const auto mask = static_cast<std::uint64_t>(constant.value);
    const int byte = std::countr_zero(mask) / 8;
    if (mask == 0 || mask != std::uint64_t{0xFF} << (8 * byte))
      lexer_.fail("a mask must select one whole byte");
    if (atConstant(lexer_)) {
      store(offset, (parseInteger(lexer_) & mask) >> (8 * byte));
    } else {
      variable_.relocations.push_back(parseAddress(offset));
      variable_.relocations.back().byte = byte;
      store(offset, 0);
    }
    lexer_.expect(")");
  }

  Relocation parseAddress(std::uint64_t offset) {
    Relocation relocation{.offset = offset};
    std::string_view name = lexer_.expectName();
    relocation.generic = name == "generic" && lexer_.accept("(");
    if (relocation.generic) {
      name = lexer_.expectName();
      lexer_.expect(")");
    }
    const auto found = scope_.symbols.find(name);
    if (found == scope_.symbols.end()) lexer_.fail(quoted(name) + " is not declared");
    relocation.target = {
        .kind = found->second.kind, .index = found->second.index, .value = parseOffset(lexer_)};
    return relocation;
  }

  std::uint64_t bitsOf(const Operand& constant) const {
    if (variable_.type != Type::f32 && variable_.type != Type::f64) return constant.value;
    const bool single = variable_.type == Type::f32;
    if (constant.kind == (single ? Kind::float32 : Kind::float64)) return constant.value;
    const double number = constant.kind == Kind::integer ? static_cast<double>(constant.value)
                          : constant.kind == Kind::float64
                              ? std::bit_cast<double>(constant.value)
                              : std::bit_cast<float>(static_cast<std::uint32_t>(constant.value));
    return single ? std::bit_cast<std::uint32_t>(static_cast<float>(number))
                  : std::bit_cast<std::uint64_t>(number);
  }

  void store(std::uint64_t offset, std::uint64_t bits) {
    std::vector<std::uint8_t>& bytes = variable_.initialValue;
    scope_.initialBytes += offset + width_ - bytes.size();
    lexer_.checkLimit(scope_.initialBytes, limits::initialBytes, "the size of initial values in bytes");
    bytes.resize(offset);
    for (unsigned byte = 0; byte < width_; ++byte, bits >>= 8) bytes.push_back(bits & 0xFF);
  }

  Lexer& lexer_;
  ModuleScope& scope_;
  Variable& variable_;
  const std::vector<std::uint64_t>& extents_;
  unsigned width_;
};

}  // namespace

bool atDeclaration(const Lexer& lexer) {
  return lexer.at(Token::Kind::directive) && (lexer.at(".reg") || spaceNamed(lexer.peek().text.substr(1)));
}

Specifiers parseSpecifiers(Lexer& lexer) {
  if (!atDeclaration(lexer)) lexer.failExpecting("a declaration");
  Specifiers specifiers{.isRegister = lexer.at(".reg")};
  Variable& variable = specifiers.variable;
  variable.space = spaceNamed(lexer.takeModifier()).value_or(Space::generic);
  variable.type = Type::none;
  std::uint32_t alignment = 0;
  while (lexer.at(Token::Kind::directive)) {
    const std::string_view word = lexer.takeModifier();
    if (word == "align") {
      alignment = parseAlignment(lexer);
    } else if (word == "attribute") {
      variable.managed |= parseAttributes(lexer);
    } else if (word == "v2" || word == "v4") {
      specifiers.vectorWidth = word[1] - '0';
    } else if (word == "ptr") {
      parsePointee(lexer, variable);
    } else if (const auto type = typeNamed(word)) {
      variable.type = *type;
    } else {
      lexer.fail("a variable of type " + quoted(word) + " is not supported");
    }
  }
  if (variable.type == Type::none) lexer.failExpecting("a type");
  if (variable.type == Type::pred && !specifiers.isRegister) lexer.fail("only a register can be a predicate");
  variable.alignment = std::max(alignment, alignment != 0 && variable.space != Space::param
                                               ? 1
                                               : sizeOf(variable.type) * specifiers.vectorWidth);
  return specifiers;
}

Variable parseVariable(Lexer& lexer, ModuleScope& scope, const Specifiers& specifiers,
                       std::string_view name) {
  Variable variable = specifiers.variable;
  variable.name = name;
  const std::uint64_t limit =
      variable.space == Space::global ? limits::variableBytes : limits::otherVariableBytes;
  const char* const what = "the size of a variable in bytes";

  std::vector<std::uint64_t> extents;
  variable.size = sizeOf(variable.type) * specifiers.vectorWidth;
  while (lexer.accept("[")) {
    const std::uint64_t extent = lexer.at("]") ? 0 : parseInteger(lexer);
    if (extent == 0 && !extents.empty()) lexer.fail("only the first extent of an array may be left out");
    if (__builtin_mul_overflow(variable.size, std::max<std::uint64_t>(extent, 1), &variable.size)) {
      variable.size = UINT64_MAX;
    }
    lexer.checkLimit(variable.size, limit, what);
    extents.push_back(extent);
    lexer.checkLimit(extents.size(), limits::nesting, "the number of an array's dimensions");
    lexer.expect("]");
  }
  if (specifiers.vectorWidth > 1) extents.push_back(specifiers.vectorWidth);
  variable.array = !extents.empty();
  if (variable.array && extents.front() == 0) variable.size = 0;

  if (lexer.accept("=")) {
    if (variable.space != Space::global && variable.space != Space::constant) {
      lexer.fail("only .global and .const variables can have an initial value");
    }
    variable.size = std::max(variable.size, InitialiserParser(lexer, scope, variable, extents).parse(0, 0));
    lexer.checkLimit(variable.size, limit, what);
  }
  return variable;
}

bool parseAttributes(Lexer& lexer) {
  bool managed = false;
  lexer.expect("(");
  do {
    managed |= lexer.takeModifier() == "managed";
    if (lexer.accept("(")) {
      while (!lexer.accept(")")) lexer.take();
    }
  } while (lexer.accept(","));
  lexer.expect(")");
  return managed;
}

std::vector<std::string> parsePragmas(Lexer& lexer) {
  std::vector<std::string> pragmas;
  do {
    pragmas.emplace_back(lexer.expectString());
  } while (lexer.accept(","));
  lexer.expect(";");
  return pragmas;
}

}  // namespace adsm::ptx
