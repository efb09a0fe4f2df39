#include "os/imports.hpp"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <sys/mman.h>

#include <map>
#include <span>

#include "os/pages.hpp"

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
template <typename Visit>
void forEachReference(const dl_phdr_info& object, const Visit& visit) {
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
      if (symbol.st_name != 0) visit(names + symbol.st_name, relocation, symbol.st_shndx == SHN_UNDEF);
    }
  }
}

bool imports(const dl_phdr_info& object, std::string_view wanted) {
  bool found = false;
  forEachReference(object, [&](std::string_view name, const Elf64_Rela&, bool undefined) {
    found = found || (undefined && name == wanted);
  });
  return found;
}

bool isTableSlot(const Elf64_Rela& relocation) {
  const auto type = ELF64_R_TYPE(relocation.r_info);
#if defined(__aarch64__)
  return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
#else
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
#endif
}

// The loader makes the whole pages of this segment read-only once it has relocated them.
bool isSealed(const dl_phdr_info& object, std::uintptr_t page) {
  for (const Elf64_Phdr& header : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    const std::uintptr_t begin = object.dlpi_addr + header.p_vaddr;
    const std::uintptr_t after = page + pageBytes();
    if (header.p_type == PT_GNU_RELRO && begin < after && after <= begin + header.p_memsz) return true;
  }
  return false;
}

// False if the loader is still at work on the object.
bool redirect(const dl_phdr_info& object, const ImportRedirector::Targets& targets) {
  const std::string_view file = object.dlpi_name;
  if (file.ends_with("/" LIBC_SO) || file.ends_with("/" LD_SO)) return true;
  bool ready = true;
  forEachReference(object, [&](std::string_view name, const Elf64_Rela& relocation, bool) {
    const auto target = targets.find(name);
    if (target == targets.end() || !isTableSlot(relocation)) return;
    const std::uintptr_t address = object.dlpi_addr + relocation.r_offset;
    auto* slot = reinterpret_cast<void**>(address);
    dl_find_object found;
    ready = ready && _dl_find_object(slot, &found) == 0;
    if (!ready || *slot == target->second) return;
    const std::uintptr_t page = address - address % pageBytes();
    const bool sealed = isSealed(object, page);
    if (sealed && mprotect(reinterpret_cast<void*>(page), pageBytes(), PROT_READ | PROT_WRITE) != 0) return;
    __atomic_store_n(slot, target->second, __ATOMIC_RELAXED);
    if (sealed) mprotect(reinterpret_cast<void*>(page), pageBytes(), PROT_READ);
  });
  return ready;
}

}  // namespace

bool isImported(std::string_view symbol) {
  const auto visit = [](dl_phdr_info* object, std::size_t, void* wanted) {
    return imports(*object, *static_cast<std::string_view*>(wanted)) ? 1 : 0;
  };
  return dl_iterate_phdr(visit, &symbol) != 0;
}

std::set<std::string_view> importsStartingWith(std::string_view prefix) {
  struct Search {
    std::string_view prefix;
    std::set<std::string_view> found;
  } search{prefix};
  const auto visit = [](dl_phdr_info* object, std::size_t, void* state) {
    Search& search = *static_cast<Search*>(state);
    forEachReference(*object, [&](std::string_view name, const Elf64_Rela&, bool undefined) {
      if (undefined && name.starts_with(search.prefix)) search.found.insert(name);
    });
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

void ImportRedirector::update() {
  struct Pass {
    ImportRedirector& self;
    bool begun = false;
  } pass{*this};
  const auto visit = [](dl_phdr_info* object, std::size_t, void* state) {
    auto& [self, begun] = *static_cast<Pass*>(state);
    if (!std::exchange(begun, true) && std::exchange(self.loads_, object->dlpi_adds) == object->dlpi_adds)
      return 1;
    if (!redirect(*object, self.targets_)) self.loads_ = 0;
    return 0;
  };
  dl_iterate_phdr(visit, &pass);
}

unsigned long long librariesLoadedSoFar() {
  unsigned long long loads = 0;
  const auto readFirst = [](dl_phdr_info* object, std::size_t, void* result) {
    *static_cast<unsigned long long*>(result) = object->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(readFirst, &loads);
  return loads;
}

}  // namespace adsm::os
