// Declarations of variables and registers, in a module, a signature or a body.
#pragma once

#include <unordered_map>

#include "libadsm/ptx/ir.hpp"
#include "libadsm/ptx/parser/lexer.hpp"

namespace adsm::ptx {

struct Symbol {
  Operand::Kind kind = Operand::Kind::sink;
  std::uint32_t index = 0;
};

// What has been parsed so far.
struct ModuleScope {
  Module module;
  std::unordered_map<std::string_view, Symbol> symbols;
  std::uint64_t initialBytes = 0;
  std::optional<std::string_view> onlyKernel;  // if set, the bodies of other kernels may be skipped
};

// All that comes before the names in `.global .align 16 .v4 .f32 a, b[2];`.
struct Specifiers {
  bool isRegister = false;
  unsigned vectorWidth = 1;
  Variable variable;
};

bool atDeclaration(const Lexer& lexer);
Specifiers parseSpecifiers(Lexer& lexer);

// Reads what follows a variable's name: its extents and its initial value.
Variable parseVariable(Lexer& lexer, ModuleScope& scope, const Specifiers& specifiers, std::string_view name);

// Reads what follows `.attribute`, and says whether it includes `.managed`.
bool parseAttributes(Lexer& lexer);

// Reads what follows `.pragma`.
std::vector<std::string> parsePragmas(Lexer& lexer);

}  // namespace adsm::ptx
