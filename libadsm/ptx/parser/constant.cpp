#include "libadsm/ptx/parser/constant.hpp"

#include <array>
#include <bit>
#include <charconv>

#include "libadsm/ptx/limits.hpp"

namespace adsm::ptx {
namespace {

using Kind = Operand::Kind;
using Bits = std::uint64_t;

struct Constant {
  Kind kind = Kind::integer;
  Bits bits = 0;
  bool isUnsigned = false;
};

struct BinaryOperator {
  std::string_view symbol;
  int precedence;
  Bits (*apply)(Bits left, Bits right, bool isUnsigned);
  bool yieldsTruth = false;
};

bool less(Bits left, Bits right, bool isUnsigned) {
  return isUnsigned ? left < right : static_cast<std::int64_t>(left) < static_cast<std::int64_t>(right);
}

Bits divide(Bits left, Bits right, bool isUnsigned) {
  if (isUnsigned) return left / right;
  return right == ~Bits{0} ? -left : static_cast<std::int64_t>(left) / static_cast<std::int64_t>(right);
}

Bits shiftRight(Bits left, Bits right, bool isUnsigned) {
  return isUnsigned ? left >> (right % 64) : static_cast<std::int64_t>(left) >> (right % 64);
}

constexpr std::array<BinaryOperator, 18> binaryOperators{{
    {"*", 10, [](Bits a, Bits b, bool) { return a * b; }},
    {"/", 10, divide},
    {"%", 10, [](Bits a, Bits b, bool) { return a % b; }},
    {"+", 9, [](Bits a, Bits b, bool) { return a + b; }},
    {"-", 9, [](Bits a, Bits b, bool) { return a - b; }},
    {"<<", 8, [](Bits a, Bits b, bool) { return a << (b % 64); }},
    {">>", 8, shiftRight},
    {"<", 7, [](Bits a, Bits b, bool isUnsigned) -> Bits { return less(a, b, isUnsigned); }, true},
    {">", 7, [](Bits a, Bits b, bool isUnsigned) -> Bits { return less(b, a, isUnsigned); }, true},
    {"<=", 7, [](Bits a, Bits b, bool isUnsigned) -> Bits { return !less(b, a, isUnsigned); }, true},
    {">=", 7, [](Bits a, Bits b, bool isUnsigned) -> Bits { return !less(a, b, isUnsigned); }, true},
    {"==", 6, [](Bits a, Bits b, bool) -> Bits { return a == b; }, true},
    {"!=", 6, [](Bits a, Bits b, bool) -> Bits { return a != b; }, true},
    {"&", 5, [](Bits a, Bits b, bool) { return a & b; }},
    {"^", 4, [](Bits a, Bits b, bool) { return a ^ b; }},
    {"|", 3, [](Bits a, Bits b, bool) { return a | b; }},
    {"&&", 2, [](Bits a, Bits b, bool) -> Bits { return a != 0 && b != 0; }, true},
    {"||", 1, [](Bits a, Bits b, bool) -> Bits { return a != 0 || b != 0; }, true},
}};

const BinaryOperator* operatorAt(const Lexer& lexer) {
  if (!lexer.at(Token::Kind::symbol) || lexer.at(",") || lexer.at(";")) return nullptr;
  for (const BinaryOperator& candidate : binaryOperators) {
    if (lexer.at(candidate.symbol)) return &candidate;
  }
  return nullptr;
}

template <typename Number>
Number convert(const Lexer& lexer, std::string_view digits, auto... base) {
  Number number{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base...);
  if (error != std::errc{} || end != digits.end())
    lexer.fail(quoted(lexer.peek().text) + " is not a valid number");
  return number;
}

Constant literalAt(const Lexer& lexer) {
  if (!lexer.at(Token::Kind::number)) lexer.failExpecting("a number");
  std::string_view text = lexer.peek().text;
  const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | ('a' ^ 'A')) : '\0';
  if (prefix == 'f') return {Kind::float32, convert<std::uint32_t>(lexer, text.substr(2), 16)};
  if (prefix == 'd') return {Kind::float64, convert<Bits>(lexer, text.substr(2), 16)};
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    return {Kind::float64, std::bit_cast<Bits>(convert<double>(lexer, text))};
  }
  const bool suffix = text.ends_with('U');
  if (suffix) text.remove_suffix(1);
  const Bits bits = prefix == 'x' || prefix == 'b'
                        ? convert<Bits>(lexer, text.substr(2), prefix == 'x' ? 16 : 2)
                        : convert<Bits>(lexer, text, text[0] == '0' ? 8 : 10);
  return {Kind::integer, bits, suffix || bits > INT64_MAX};
}

Bits integerOf(const Lexer& lexer, const Constant& constant) {
  if (constant.kind != Kind::integer) lexer.fail("expected an integer, found a floating-point number");
  return constant.bits;
}

Constant negate(Constant constant) {
  if (constant.kind == Kind::integer) {
    constant.bits = -constant.bits;
  } else {
    constant.bits ^= Bits{1} << (constant.kind == Kind::float32 ? 31 : 63);
  }
  return constant;
}

Constant parseExpression(Lexer& lexer, unsigned depth);

Constant parseUnary(Lexer& lexer, unsigned depth) {
  lexer.checkLimit(depth, limits::nesting, "the nesting of an expression");
  if (lexer.accept("-")) return negate(parseUnary(lexer, depth + 1));
  if (lexer.accept("+")) return parseUnary(lexer, depth + 1);
  if (lexer.accept("!")) return {Kind::integer, integerOf(lexer, parseUnary(lexer, depth + 1)) == 0};
  if (lexer.accept("~")) return {Kind::integer, ~integerOf(lexer, parseUnary(lexer, depth + 1)), true};
  if (lexer.accept("WARP_SZ")) return {Kind::integer, 32};
  if (lexer.accept("(")) {
    if (lexer.at(".s64") || lexer.at(".u64")) {
      const bool isUnsigned = lexer.take() == ".u64";
      lexer.expect(")");
      return {Kind::integer, integerOf(lexer, parseUnary(lexer, depth + 1)), isUnsigned};
    }
    const Constant inner = parseExpression(lexer, depth + 1);
    lexer.expect(")");
    return inner;
  }
  const Constant literal = literalAt(lexer);
  lexer.take();
  return literal;
}

Constant parseBinary(Lexer& lexer, int precedence, unsigned depth) {
  Constant left = parseUnary(lexer, depth);
  for (const BinaryOperator* next; (next = operatorAt(lexer)) != nullptr && next->precedence >= precedence;) {
    lexer.take();
    const Constant right = parseBinary(lexer, next->precedence + 1, depth + 1);
    if ((next->symbol == "/" || next->symbol == "%") && right.bits == 0)
      lexer.fail("a constant is divided by zero");
    const bool shift = next->symbol == "<<" || next->symbol == ">>";
    const bool isUnsigned = left.isUnsigned || (right.isUnsigned && !shift);
    left = {Kind::integer, next->apply(integerOf(lexer, left), integerOf(lexer, right), isUnsigned),
            isUnsigned && !next->yieldsTruth};
  }
  return left;
}

Constant parseExpression(Lexer& lexer, unsigned depth) {
  const Constant condition = parseBinary(lexer, 0, depth);
  if (!lexer.accept("?")) return condition;
  const Constant ifTrue = parseExpression(lexer, depth + 1);
  lexer.expect(":");
  const Constant ifFalse = parseExpression(lexer, depth + 1);
  return integerOf(lexer, condition) != 0 ? ifTrue : ifFalse;
}

}  // namespace

bool atConstant(const Lexer& lexer) {
  return lexer.at(Token::Kind::number) || lexer.at("WARP_SZ") || lexer.at("-") || lexer.at("+") ||
         lexer.at("~") || lexer.at("!") || lexer.at("(");
}

Operand parseConstant(Lexer& lexer) {
  const Constant constant = parseExpression(lexer, 0);
  return {.kind = constant.kind, .value = static_cast<std::int64_t>(constant.bits)};
}

std::int64_t parseInteger(Lexer& lexer) {
  return static_cast<std::int64_t>(integerOf(lexer, parseExpression(lexer, 0)));
}

std::int64_t parseOffset(Lexer& lexer) {
  return lexer.at("+") || lexer.at("-") ? parseInteger(lexer) : 0;
}

std::uint64_t parseCount(Lexer& lexer, std::uint64_t limit, const char* what) {
  const Bits count = integerOf(lexer, literalAt(lexer));
  lexer.checkLimit(count, limit, what);
  lexer.take();
  return count;
}

}  // namespace adsm::ptx
