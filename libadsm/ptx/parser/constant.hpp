// Literals and constant expressions.
#pragma once

#include "libadsm/ptx/ir.hpp"
#include "libadsm/ptx/parser/lexer.hpp"

namespace adsm::ptx {

bool atConstant(const Lexer& lexer);

// An operand of kind integer, float32 or float64.
Operand parseConstant(Lexer& lexer);
std::int64_t parseInteger(Lexer& lexer);

// The "+ 4" or "- 4" after an address; 0 if there is none.
std::int64_t parseOffset(Lexer& lexer);

// One literal, of at most `limit`.
std::uint64_t parseCount(Lexer& lexer, std::uint64_t limit, const char* what);

}  // namespace adsm::ptx
