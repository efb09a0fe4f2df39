#pragma once

#include "libadsm/ptx/parser/scopes.hpp"

namespace adsm::ptx {

// Reads the rest of an instruction whose first word, `name`, has been taken.
Instruction parseInstruction(Lexer& lexer, FunctionScopes& scopes, std::string_view name);

// Reads what follows the `@` before an instruction.
Operand parseGuard(Lexer& lexer, FunctionScopes& scopes);

}  // namespace adsm::ptx
