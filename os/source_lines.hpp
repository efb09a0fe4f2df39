#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace adsm::os {

struct SourceLine {
  std::filesystem::path file;  // empty in code that was built without -g
  int line = 0;
  std::string function;  // as the linker knows it; empty in a stripped file
};

// Where an address of this process's code comes from: an inlined function first, and then those that it was
// inlined into. Never empty. One thread at a time; the first call reads the debugging information.
std::vector<SourceLine> sourceLinesAt(std::uintptr_t address);

}  // namespace adsm::os
