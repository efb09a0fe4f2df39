#include "tests/ptx/support.hpp"

#include <elf.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <random>
#include <sstream>

#include "os/command.hpp"

namespace adsm::test {
namespace {

std::string contentOf(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  return (std::ostringstream() << file.rdbuf()).str();
}

class ScratchFolder {
 public:
  ScratchFolder() { std::filesystem::create_directory(path_); }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  std::string operator/(const char* name) const { return path_ / name; }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("adsm-ptxas-" + std::to_string(std::random_device()()));
};

std::map<std::string, Assembly::Resources> resourcesIn(const std::string& log) {
  std::map<std::string, Assembly::Resources> kernels;
  std::istringstream lines(log);
  Assembly::Resources* current = nullptr;
  for (std::string line; std::getline(lines, line);) {
    if (line.find("Compiling entry function") != std::string::npos) {
      const std::size_t name = line.find('\'') + 1;
      current = &kernels[line.substr(name, line.find('\'', name) - name)];
    } else if (current != nullptr) {
      unsigned spilled = 0;
      std::sscanf(line.c_str(), " %*u bytes stack frame, %u bytes spill stores", &spilled);
      std::sscanf(line.c_str(), "ptxas info : Used %u registers", &current->registers);
      // What follows the count of registers is about other functions.
      current->spilledBytes += spilled;
      if (current->registers != 0) current = nullptr;
    }
  }
  return kernels;
}

std::map<std::string, std::string> codeIn(const std::string& cubin) {
  Elf64_Ehdr header;
  std::memcpy(&header, cubin.data(), sizeof header);
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  std::memcpy(sections.data(), cubin.data() + header.e_shoff, sections.size() * sizeof(Elf64_Shdr));
  std::map<std::string, std::string> code;
  for (const Elf64_Shdr& section : sections) {
    const std::string name = cubin.c_str() + sections[header.e_shstrndx].sh_offset + section.sh_name;
    if (name.starts_with(".text."))
      code[name.substr(std::strlen(".text."))] = cubin.substr(section.sh_offset, section.sh_size);
  }
  return code;
}

}  // namespace

std::string sample(const std::string& name) {
  return contentOf(std::filesystem::path(SAMPLES) / name);
}

std::vector<std::string> ptxSamples() {
  return {"kernels.ptx",       "kernels_debug.ptx", "kernels_lineinfo_sm90.ptx",
          "kernels_sm100.ptx", "modern.ptx",        "library.ptx",
          "syntax.ptx",        "clang.ptx",         "clang_debug.ptx",
          "opencl.ptx"};
}

std::string withHeader(std::string_view text) {
  return ".version 8.0\n.target sm_75\n.address_size 64\n" + std::string(text);
}

Assembly assemble(const std::string& text) {
  const ScratchFolder folder;
  std::ofstream(folder / "input.ptx") << text;
  const int architecture =
      std::max(75, std::stoi(text.substr(text.find(".target sm_") + std::strlen(".target sm_"), 3)));
  // Through a shell that always succeeds, to get the messages of a refusal too.
  const std::string log =
      os::outputOf({"sh", "-c", "\"$@\"; true", "sh", PTXAS, "-v", "-arch=sm_" + std::to_string(architecture),
                    folder / "input.ptx", "-o", folder / "output.cubin"})
          .value_or("");
  if (!std::filesystem::exists(folder / "output.cubin"))
    throw std::runtime_error("ptxas refuses this: " + log);
  return {resourcesIn(log), codeIn(contentOf(folder / "output.cubin"))};
}

}  // namespace adsm::test
