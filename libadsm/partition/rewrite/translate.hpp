#pragma once

#include "libadsm/ptx/ir.hpp"

namespace adsm::partition {

// The rewriter's own routines may ask for a translated address with `adsm$translate result, address;`.
inline constexpr std::string_view translateInstruction = "adsm$translate";

// Makes each global or generic access use the device's window. No register of the program changes its value:
// translated addresses live in new registers, which only accesses read, so the program cannot observe them.
void translateAddresses(ptx::Function& function);

}  // namespace adsm::partition
