#pragma once

#include "libadsm/ptx/ir.hpp"
#include "libadsm/ptx/parser/lexer.hpp"

namespace adsm::ptx {

// Reads `.version` and `.target` into an otherwise empty module.
Module parseHeader(Lexer& lexer);

}  // namespace adsm::ptx
