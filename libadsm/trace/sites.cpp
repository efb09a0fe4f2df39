#include "libadsm/trace/sites.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <span>

#include "os/library.hpp"
#include "os/source_lines.hpp"

namespace adsm::trace {
namespace {

bool isPlumbing(const std::filesystem::path& library) {
  const std::string name = library.filename();
  return std::ranges::any_of(std::array{"libadsm", "libstdc++.", "libc.", "libOpenCL."},
                             [&](const char* start) { return name.starts_with(start); });
}

// Allocators and containers from the headers of C++, CUDA and adsm are compiled into the program.
bool isPlumbing(const os::SourceLine& line) {
  const std::string file = line.file.lexically_normal();
  return std::ranges::any_of(std::array{"/include/c++/", "/include/adsm/", "/thrust/", "/cuda_runtime.h"},
                             [&](const char* part) { return file.find(part) != std::string::npos; });
}

Site describe(const os::Stack& stack) {
  constexpr std::size_t shown = 4;
  std::vector<std::string> lines;
  bool reachedMain = false;
  for (const std::uintptr_t address : stack) {
    if (address == 0 || reachedMain || lines.size() >= shown) break;
    const std::filesystem::path library = os::fileHolding(reinterpret_cast<const void*>(address));
    if (isPlumbing(library)) continue;
    for (const os::SourceLine& line : os::sourceLinesAt(address)) {
      reachedMain |= line.function == "main";
      if (isPlumbing(line)) continue;
      lines.push_back(!line.file.empty() ? fmt::format("{}:{}", line.file.filename().string(), line.line)
                      : !line.function.empty() ? boost::core::demangle(line.function.c_str())
                                               : library.filename().string());
    }
  }
  if (lines.empty()) return {"an unknown line"};
  lines.resize(std::min(lines.size(), shown));
  return {lines.front(), fmt::format("{}", fmt::join(std::span(lines).subspan(1), ", "))};
}

}  // namespace

std::uint32_t Sites::numberOf(const os::Stack& stack) {
  if (const auto known = numbers_.find(stack); known != numbers_.end()) return known->second;
  if (stack.front() == 0 || entries_.size() > most) return 0;
  const auto added = numbers_.emplace(stack, entries_.size()).first;
  entries_.push_back({&added->first});
  return added->second;
}

const Site& Sites::operator[](std::uint32_t number) {
  Entry& entry = entries_[number < entries_.size() ? number : 0];
  if (!entry.site) entry.site = describe(*entry.stack);
  return *entry.site;
}

}  // namespace adsm::trace
