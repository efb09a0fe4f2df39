// The compiled samples, and ptxas as an independent judge of PTX.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "libadsm/ptx/ir.hpp"

namespace adsm::test {

std::string sample(const std::string& name);  // the content of a file that meson.build makes

// The names of the samples that are PTX and need no linking.
std::vector<std::string> ptxSamples();

inline std::span<const std::byte> bytesOf(std::string_view text) {
  return std::as_bytes(std::span(text));
}

// Puts the lines with which a module starts before the text.
std::string withHeader(std::string_view text);

struct Assembly {
  struct Resources {
    unsigned registers = 0, spilledBytes = 0;
  };
  std::map<std::string, Resources> kernels;
  std::map<std::string, std::string> code;  // the machine code of each kernel
};

// Throws std::runtime_error, with what ptxas said, if it refuses the text.
Assembly assemble(const std::string& text);

// The message of the FormatError that the action throws.
std::string refusalOf(const auto& action) {
  try {
    action();
  } catch (const ptx::FormatError& error) {
    return error.what();
  }
  return "(accepted)";
}

}  // namespace adsm::test
