#pragma once

#include "libadsm/ptx/parser/declaration.hpp"

namespace adsm::ptx {

// At `.entry` or `.func`: reads a function's declaration or definition into the module.
void parseFunction(Lexer& lexer, ModuleScope& scope, Linkage linkage);

}  // namespace adsm::ptx
