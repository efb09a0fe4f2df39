#include "apps/cli/executable.hpp"

#include <elf.h>

#include <cstring>
#include <fstream>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace adsm::cli {
namespace {

// Reads the sections of an ELF file. Whatever lies outside the file throws std::out_of_range.
class ElfFile {
 public:
  explicit ElfFile(const std::filesystem::path& path)
      : file_(path, std::ios::binary), size_(file_size(path)) {
    const Elf64_Ehdr header = read<Elf64_Ehdr>(0, sizeof header).at(0);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) return;
    sections_ = read<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    names_ = strings(header.e_shstrndx);
  }

  const std::vector<Elf64_Shdr>& sections() const { return sections_; }
  std::string_view nameOf(const Elf64_Shdr& section) const { return &names_.at(section.sh_name); }

  template <typename Entry>
  std::vector<Entry> entries(const Elf64_Shdr& section) {
    return read<Entry>(section.sh_offset, section.sh_size);
  }

  // A string table, with a NUL at its end whatever the file says.
  std::vector<char> strings(std::size_t section) {
    std::vector<char> table = entries<char>(sections_.at(section));
    table.push_back('\0');
    return table;
  }

 private:
  template <typename Entry>
  std::vector<Entry> read(std::uint64_t offset, std::uint64_t bytes) {
    if (offset > size_ || bytes > size_ - offset) throw std::out_of_range("past the end of the file");
    std::vector<Entry> entries(bytes / sizeof(Entry));
    file_.seekg(static_cast<std::streamoff>(offset));
    file_.read(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(Entry));
    return entries;
  }

  std::ifstream file_;
  std::uint64_t size_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<char> names_;
};

bool imports(ElfFile& file, const Elf64_Shdr& symbols, std::string_view name) {
  const std::vector<char> names = file.strings(symbols.sh_link);
  for (const Elf64_Sym& symbol : file.entries<Elf64_Sym>(symbols)) {
    if (symbol.st_shndx == SHN_UNDEF && &names.at(symbol.st_name) == name) return true;
  }
  return false;
}

void readDynamicSection(ElfFile& file, const Elf64_Shdr& section, Executable& executable) {
  const std::vector<char> names = file.strings(section.sh_link);
  for (const Elf64_Dyn& entry : file.entries<Elf64_Dyn>(section)) {
    executable.hasRpath |= entry.d_tag == DT_RPATH;
    if (entry.d_tag != DT_NEEDED) continue;
    const std::string_view needed = &names.at(entry.d_un.d_val);
    if (needed.starts_with("libcudart.so")) executable.sharedCudart = needed;
  }
}

}  // namespace

Executable Executable::inspect(const std::filesystem::path& path) {
  try {
    Executable executable;
    ElfFile file(path);
    for (const Elf64_Shdr& section : file.sections()) {
      executable.hasDeviceCode |= file.nameOf(section) == ".nvFatBinSegment";
      if (section.sh_type == SHT_DYNAMIC) readDynamicSection(file, section, executable);
      if (section.sh_type == SHT_DYNSYM)
        executable.importsRuntime = imports(file, section, "__cudaRegisterFatBinary");
    }
    return executable;
  } catch (const std::out_of_range&) {
    return {};  // whether such a file runs is for the loader to say
  }
}

}  // namespace adsm::cli
