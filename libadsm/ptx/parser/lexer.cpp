#include "libadsm/ptx/parser/lexer.hpp"

#include <algorithm>
#include <array>

#include "libadsm/ptx/ir.hpp"
#include "libadsm/ptx/limits.hpp"

namespace adsm::ptx {
namespace {

using CharacterSet = std::array<bool, 256>;

constexpr CharacterSet setOf(std::string_view characters) {
  CharacterSet set{};
  for (const char character : characters) set[static_cast<unsigned char>(character)] = true;
  return set;
}

constexpr CharacterSet wordCharacters =
    setOf("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$");
constexpr CharacterSet blanks = setOf(" \t\r\n\f\v");
constexpr CharacterSet symbols = setOf(",;:(){}[]<>@!|+-*/%&^~=?");
constexpr CharacterSet bracesAndTheirDisguises = setOf("{}/\"\n");

bool in(const CharacterSet& set, char character) {
  return set[static_cast<unsigned char>(character)];
}

bool isDigit(char character) {
  return character >= '0' && character <= '9';
}

bool isTwoCharacterSymbol(char first, char second) {
  if (second == '=') return first == '<' || first == '>' || first == '=' || first == '!';
  return first == second && (first == '<' || first == '>' || first == '&' || first == '|');
}

}  // namespace

std::string quoted(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string result = "'";
  for (const char character : text.substr(0, longest))
    result += character >= ' ' && character <= '~' ? character : '?';
  return result + (text.size() > longest ? "...'" : "'");
}

Lexer::Lexer(std::string_view text) : text_(text) {
  checkLimit(text.size(), limits::textBytes, "the size of the text in bytes");
  constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
  if (text_.starts_with(byteOrderMark)) text_.remove_prefix(byteOrderMark.size());
  if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF"))
    fail("this text is UTF-16: save it as ASCII or UTF-8");
  while (text_.ends_with('\0')) text_.remove_suffix(1);
  advance();
}

std::string_view Lexer::take() {
  if (at(Token::Kind::end)) fail("the text ends too early");
  const std::string_view text = token_.text;
  advance();
  return text;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) failExpecting(quoted(text));
}

std::string_view Lexer::expectName() {
  if (!at(Token::Kind::name)) failExpecting("a name");
  return take();
}

std::string_view Lexer::expectString() {
  if (!at(Token::Kind::string)) failExpecting("a string");
  const std::string_view text = take();
  return text.substr(1, text.size() - 2);
}

std::string_view Lexer::takeModifier() {
  if (!at(Token::Kind::directive)) failExpecting("a word that starts with a dot");
  return take().substr(1);
}

std::string_view Lexer::skipBraces() {
  if (!at("{")) failExpecting("'{'");
  const std::size_t start = position_;
  for (unsigned depth = 1; depth > 0;) {
    while (position_ < text_.size() && !in(bracesAndTheirDisguises, text_[position_])) ++position_;
    if (position_ == text_.size()) fail("this '{' is never closed");
    const char next = character();
    if (atComment()) {
      skipComment();
    } else if (next == '"') {
      scanString();
    } else {
      line_ += next == '\n';
      depth += (next == '{') - (next == '}');
      ++position_;
    }
  }
  const std::string_view between = text_.substr(start, position_ - 1 - start);
  advance();
  return between;
}

void Lexer::moveTo(const Lexer& copy) {
  position_ = copy.position_;
  line_ = copy.line_;
  token_ = copy.token_;
}

void Lexer::countItem() {
  checkLimit(++items_, limits::items, "the number of names and operands");
}

void Lexer::failAt(std::uint32_t line, const std::string& cause) {
  throw FormatError("PTX line " + std::to_string(line) + ": " + cause);
}

void Lexer::fail(const std::string& cause) const {
  failAt(token_.line, cause);
}

void Lexer::failExpecting(std::string_view wanted) const {
  fail("expected " + std::string(wanted) + ", found " +
       (at(Token::Kind::end) ? "the end of the text" : quoted(token_.text)));
}

void Lexer::failLimit(std::uint64_t value, std::uint64_t limit, const char* what) const {
  fail(std::string(what) + " is " + std::to_string(value) + ", past the limit of " + std::to_string(limit));
}

void Lexer::advance() {
  skipBlanks();
  const std::size_t start = position_;
  const char first = character();
  token_.line = line_;
  if (position_ == text_.size()) {
    token_.kind = Token::Kind::end;
  } else if (isDigit(first)) {
    token_.kind = Token::Kind::number;
    scanNumber();
  } else if (in(wordCharacters, first) ||
             ((first == '%' || first == '.') && in(wordCharacters, character(1)))) {
    token_.kind = first == '.' ? Token::Kind::directive : Token::Kind::name;
    if (first != '.') countItem();
    scanWord();
  } else if (first == '"') {
    token_.kind = Token::Kind::string;
    scanString();
  } else if (in(symbols, first)) {
    token_.kind = Token::Kind::symbol;
    position_ += isTwoCharacterSymbol(first, character(1)) ? 2 : 1;
  } else {
    fail("a character with code " + std::to_string(static_cast<unsigned char>(first)) +
         " cannot be part of PTX");
  }
  token_.text = {text_.data() + start, position_ - start};
  checkLimit(token_.text.size(), limits::nameBytes, "the length of a name or string");
}

void Lexer::skipBlanks() {
  for (;;) {
    while (in(blanks, character())) line_ += text_[position_++] == '\n';
    if (!atComment()) return;
    skipComment();
  }
}

void Lexer::skipComment() {
  if (character(1) == '/') {
    while (position_ < text_.size() && character() != '\n' && character() != '\r') ++position_;
    return;
  }
  const std::size_t end = text_.find("*/", position_ + 2);
  if (end == std::string_view::npos) failAt(line_, "this comment is never closed");
  line_ += std::count(text_.begin() + position_, text_.begin() + end, '\n');
  position_ = end + 2;
}

void Lexer::scanWord() {
  ++position_;
  for (;;) {
    while (in(wordCharacters, character())) ++position_;
    if (token_.kind != Token::Kind::directive || character() != ':' || character(1) != ':') return;
    position_ += 2;  // as in .shared::cta
  }
}

void Lexer::scanNumber() {
  const bool decimal = std::string_view("xXfFdD").find(character(1)) == std::string_view::npos;
  for (char last = '\0';; last = text_[position_++]) {
    const char next = character();
    const bool exponentSign = (next == '+' || next == '-') && (last == 'e' || last == 'E');
    if (!in(wordCharacters, next) && !(decimal && (next == '.' || exponentSign))) return;
  }
}

void Lexer::scanString() {
  for (++position_; character() != '"'; ++position_) {
    if (character() == '\\') ++position_;
    if (character() == '\n' || character() == '\0') failAt(line_, "this string is never closed");
  }
  ++position_;
}

}  // namespace adsm::ptx
