#include "libadsm/ptx/parser/header.hpp"

#include <charconv>

namespace adsm::ptx {
namespace {

void parseVersion(Lexer& lexer, Module& module) {
  if (!lexer.accept(".version")) lexer.failExpecting("'.version', with which PTX starts");
  const std::string_view text = lexer.peek().text;
  const char* const dot = std::from_chars(text.begin(), text.end(), module.versionMajor).ptr;
  if (dot == text.end() || *dot != '.' ||
      std::from_chars(dot + 1, text.end(), module.versionMinor).ptr != text.end()) {
    lexer.failExpecting("a version such as 9.0");
  }
  lexer.take();
}

// Options such as `debug` are dropped, with the sections that they announce.
void parseTarget(Lexer& lexer, Module& module) {
  lexer.expect(".target");
  do {
    const std::string_view word = lexer.expectName();
    if (word.starts_with("sm_") || word.starts_with("compute_")) module.target = word;
  } while (lexer.accept(","));
  if (module.target.empty()) lexer.fail(".target names no architecture");
}

}  // namespace

Module parseHeader(Lexer& lexer) {
  Module module;
  parseVersion(lexer, module);
  parseTarget(lexer, module);
  return module;
}

}  // namespace adsm::ptx
