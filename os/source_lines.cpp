#include "os/source_lines.hpp"

#include <backtrace.h>

namespace adsm::os {

std::vector<SourceLine> sourceLinesAt(std::uintptr_t address) {
  using Lines = std::vector<SourceLine>;
  const auto ignoreFailure = [](void*, const char*, int) {};
  static backtrace_state* const state = backtrace_create_state("/proc/self/exe", 0, ignoreFailure, nullptr);
  Lines lines;
  const auto addLine = [](void* found, std::uintptr_t, const char* file, int line, const char* function) {
    if (file != nullptr)
      static_cast<Lines*>(found)->push_back({file, line, function != nullptr ? function : ""});
    return 0;
  };
  const auto addSymbol = [](void* found, std::uintptr_t, const char* symbol, std::uintptr_t, std::uintptr_t) {
    if (symbol != nullptr) static_cast<Lines*>(found)->push_back({.function = symbol});
  };
  backtrace_pcinfo(state, address, addLine, ignoreFailure, &lines);
  if (lines.empty()) backtrace_syminfo(state, address, addSymbol, ignoreFailure, &lines);
  if (lines.empty()) lines.emplace_back();
  return lines;
}

}  // namespace adsm::os
