#include "os/imports.hpp"

#include <link.h>

#include <map>
#include <span>

namespace adsm::os {
namespace {

using DynamicSection = std::map<Elf64_Sxword, Elf64_Xword>;

DynamicSection dynamicSectionOf(const dl_phdr_info& object) {
  DynamicSection section;
  for (const Elf64_Phdr& header : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (header.p_type != PT_DYNAMIC) continue;
    const auto* entry = reinterpret_cast<const Elf64_Dyn*>(object.dlpi_addr + header.p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) section[entry->d_tag] = entry->d_un.d_val;
  }
  return section;
}

// Every use of an imported symbol has a relocation, and unlike the symbol table, those state their size.
bool imports(const dl_phdr_info& object, std::string_view wanted) {
  DynamicSection section = dynamicSectionOf(object);
  // The loader relocates these entries, except where the section is read-only.
  const auto address = [&](Elf64_Sxword tag) {
    return section[tag] < object.dlpi_addr ? section[tag] + object.dlpi_addr : section[tag];
  };
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(address(DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(address(DT_STRTAB));
  for (const auto& [table, bytes] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, std::pair{DT_RELA, DT_RELASZ}}) {
    const auto* first = reinterpret_cast<const Elf64_Rela*>(address(table));
    for (const Elf64_Rela& relocation : std::span(first, section[bytes] / sizeof *first)) {
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_shndx == SHN_UNDEF && names + symbol.st_name == wanted) return true;
    }
  }
  return false;
}

}  // namespace

bool isImported(std::string_view symbol) {
  const auto visit = [](dl_phdr_info* object, std::size_t, void* wanted) {
    return imports(*object, *static_cast<std::string_view*>(wanted)) ? 1 : 0;
  };
  return dl_iterate_phdr(visit, &symbol) != 0;
}

}  // namespace adsm::os
