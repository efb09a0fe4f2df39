// Input past one of these is refused at once with a FormatError. docs/ptx.md states them.
#pragma once

#include <cstdint>

namespace adsm::ptx::limits {

inline constexpr std::uint64_t textBytes = 256 << 20;          // of one module's PTX, after decompression
inline constexpr std::uint64_t items = 1 << 23;                // names and constant operands in a module
inline constexpr std::uint64_t nameBytes = 64 << 10;           // of one name or string
inline constexpr unsigned nesting = 64;                        // of scopes, expressions and initialisers
inline constexpr unsigned modifiers = 32;                      // of one instruction
inline constexpr unsigned operands = 1024;                     // in one list
inline constexpr std::uint64_t registers = 1 << 24;            // in one declaration, such as %r<100>
inline constexpr std::uint64_t variableBytes = 1ULL << 40;     // of one .global variable
inline constexpr std::uint64_t otherVariableBytes = 16 << 20;  // of one variable in any other space
inline constexpr std::uint64_t parameterBytes = 32764;         // of all parameters of a kernel
inline constexpr std::uint64_t initialBytes = 256 << 20;       // of all initial values in a module
inline constexpr std::uint64_t alignment = 1 << 24;

}  // namespace adsm::ptx::limits
