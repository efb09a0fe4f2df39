// Cuts PTX text into tokens, one at a time, and offers the small steps of which the grammar is made.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace adsm::ptx {

struct Token {
  enum class Kind : std::uint8_t { end, name, directive, number, string, symbol };
  Kind kind = Kind::end;
  std::string_view text;  // a directive with its dot, a string with its quotes
  std::uint32_t line = 1;
};

// The text must outlive the lexer and its tokens. Every failure is a FormatError that names the line.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  const Token& peek() const { return token_; }
  bool at(Token::Kind kind) const { return token_.kind == kind; }
  bool at(std::string_view text) const { return token_.text == text; }
  std::string_view take();
  bool accept(std::string_view text) {
    if (!at(text)) return false;
    advance();
    return true;
  }
  void expect(std::string_view text);
  std::string_view expectName();
  std::string_view expectString();  // without its quotes
  std::string_view takeModifier();  // the directive that is next, without its dot

  // At an opening brace: moves past the one that matches it, and returns what lay between.
  std::string_view skipBraces();

  // Goes back or on to where a copy stands, and keeps counting items.
  void moveTo(const Lexer& copy);

  // Counts something that takes memory in the IR. Names are counted as they are read.
  void countItem();

  [[noreturn]] void fail(const std::string& cause) const;
  [[noreturn]] void failExpecting(std::string_view wanted) const;
  [[noreturn]] static void failAt(std::uint32_t line, const std::string& cause);
  void checkLimit(std::uint64_t value, std::uint64_t limit, const char* what) const {
    if (value > limit) failLimit(value, limit, what);
  }

 private:
  void advance();
  void skipBlanks();
  void skipComment();
  void scanWord();
  void scanNumber();
  void scanString();
  char character(std::size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
  }
  bool atComment() const { return character() == '/' && (character(1) == '/' || character(1) == '*'); }
  [[noreturn]] void failLimit(std::uint64_t value, std::uint64_t limit, const char* what) const;

  std::string_view text_;
  std::size_t position_ = 0;
  std::uint32_t line_ = 1;
  std::uint32_t items_ = 0;
  Token token_;
};

// A piece of the input, in quotes, made short and printable for a message.
std::string quoted(std::string_view text);

}  // namespace adsm::ptx
