#include "libadsm/trace/sites.hpp"

#include <fmt/format.h>

#include <algorithm>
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

using Lines = std::map<std::uintptr_t, std::vector<os::SourceLine>>;

// Leaves out the addresses in libraries that are plumbing.
Lines linesAt(const std::set<std::uintptr_t>& addresses) {
  std::map<std::filesystem::path, std::set<std::uintptr_t>> byLibrary;
  for (const std::uintptr_t address : addresses)
    byLibrary[os::fileHolding(reinterpret_cast<const void*>(address))].insert(address);
  Lines lines;
  for (const auto& [library, own] : byLibrary) {
    if (isPlumbing(library)) continue;
    lines.merge(os::sourceLinesAt(own));
    for (const std::uintptr_t address : own) {
      std::vector<os::SourceLine>& here = lines[address];
      if (here.empty()) here.emplace_back();
      if (here.front().function.empty()) here.front().function = library.filename();
    }
  }
  return lines;
}

Site describe(const os::Stack& stack, Lines& lines) {
  constexpr std::size_t shown = 4;
  std::vector<std::string> names;
  for (const std::uintptr_t address : stack) {
    for (const os::SourceLine& line : lines[address]) {
      if (isPlumbing(line) || line.function == "_start" || names.size() == shown) continue;
      names.push_back(line.file.empty() ? line.function
                                        : fmt::format("{}:{}", line.file.filename().string(), line.line));
    }
  }
  if (names.empty()) return {};
  return {names.front(), fmt::format("{}", fmt::join(std::span(names).subspan(1), ", "))};
}

}  // namespace

std::uint32_t Sites::numberOf(const os::Stack& stack) {
  if (const auto known = numbers_.find(stack); known != numbers_.end()) return known->second;
  if (numbers_.size() == most) return 0;
  return numbers_.emplace(stack, numbers_.size() + 1).first->second;
}

const Site& Sites::operator[](std::uint32_t number) {
  if (described_.size() <= numbers_.size()) {
    std::set<std::uintptr_t> addresses;
    for (const auto& [stack, own] : numbers_) addresses.insert(stack.begin(), std::ranges::find(stack, 0));
    Lines lines = linesAt(addresses);
    described_.resize(numbers_.size() + 1);
    for (const auto& [stack, own] : numbers_) described_[own] = describe(stack, lines);
  }
  return described_[number < described_.size() ? number : 0];
}

}  // namespace adsm::trace
