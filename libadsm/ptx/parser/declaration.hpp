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

struct SymbolCounts {
  std::size_t functions = SIZE_MAX, variables = SIZE_MAX;
};

// A kernel that so far is only declared in the module.
struct SkippedKernel {
  Lexer start;  // at `.entry`
  Linkage linkage;
  SymbolCounts declared;
};

// What has been parsed so far.
struct ModuleScope {
  Module module;
  std::unordered_map<std::string_view, Symbol> symbols;
  std::uint64_t initialBytes = 0;
  bool skipsKernels = false;
  std::unordered_map<std::string_view, SkippedKernel> skipped;
  SymbolCounts visible;  // a kernel that is read late does not see what was declared after it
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
