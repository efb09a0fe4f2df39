#include "os/source_lines.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <cstdlib>
#include <sstream>

#include "os/command.hpp"
#include "os/library.hpp"

namespace adsm::os {

std::map<std::uintptr_t, std::vector<SourceLine>> sourceLinesAt(const std::set<std::uintptr_t>& addresses) {
  const void* first = reinterpret_cast<const void*>(*addresses.begin());
  Dl_info info{};
  link_map* loaded = nullptr;
  if (dladdr1(first, &info, reinterpret_cast<void**>(&loaded), RTLD_DL_LINKMAP) == 0) return {};
  Command command{"addr2line", "--addresses", "--functions",     "--demangle",
                  "--inlines", "-e",          fileHolding(first)};
  for (const std::uintptr_t address : addresses)
    command.push_back(fmt::format("{:#x}", address - loaded->l_addr));

  // Each address is followed by pairs of lines: a function, and "file:line". What is unknown is "??".
  std::map<std::uintptr_t, std::vector<SourceLine>> found;
  std::vector<SourceLine>* lines = nullptr;
  std::istringstream output(outputOf(command).value_or(""));
  for (std::string text, place; std::getline(output, text);) {
    if (text.starts_with("0x")) {
      lines = &found[std::strtoull(text.c_str(), nullptr, 16) + loaded->l_addr];
    } else if (lines != nullptr && !text.starts_with("addr2line: ") && std::getline(output, place)) {
      const std::size_t colon = place.rfind(':');
      const auto line = static_cast<int>(std::strtol(&place[colon + 1], nullptr, 10));
      lines->push_back({line != 0 ? place.substr(0, colon) : "", line, text != "??" ? text : ""});
    }
  }
  return found;
}

}  // namespace adsm::os
