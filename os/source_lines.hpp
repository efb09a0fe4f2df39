#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace adsm::os {

struct SourceLine {
  std::filesystem::path file;  // empty in code that was built without line numbers
  int line = 0;
  std::string function;  // empty in a stripped file
};

// Where addresses of code in one loaded file come from: an inlined function first, and then those that it was
// inlined into. Empty if binutils' addr2line is not installed.
std::map<std::uintptr_t, std::vector<SourceLine>> sourceLinesAt(const std::set<std::uintptr_t>& addresses);

}  // namespace adsm::os
