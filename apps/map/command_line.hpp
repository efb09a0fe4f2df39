// cc's command line, with adsm's own options among it. Only what matters to the mapper is understood; cc gets
// the rest as it is.
#pragma once

#include <filesystem>

#include "apps/map/regions.hpp"
#include "os/command.hpp"

namespace adsm::map {

struct CommandLine {
  struct Argument {
    enum class Role : std::uint8_t {
      option,
      cSource,
      otherInput,
      output,
      stage,
      language,
      dependencyOutput,
      preprocessorOutput
    };

    Role role = Role::option;
    std::vector<std::string> words;
    std::string language;  // of a C source: the last -x before it
  };

  explicit CommandLine(std::vector<std::string> words);  // throws for a bad option of adsm's

  bool has(const std::string& option) const;
  bool compiles() const;  // and does not only preprocess, check or print
  bool links() const;
  std::filesystem::path output() const;  // of the link

  os::Command original() const;
  os::Command preprocess(const Argument& source, const std::filesystem::path& result) const;
  // With these preprocessed files in place of the sources, and no diagnostics or dependency files.
  os::Command rebuild(const std::map<const Argument*, std::filesystem::path>& replacements) const;
  std::vector<std::string> languageFlags() const;

  std::vector<Argument> arguments;
  std::string compiler = "cc";
  bool wantsHelp = false, reports = false;
  bool fusesMultiplyAdd = false, mathSetsErrno = true;
  bool replacesMalloc = true;  // a sanitizer does that itself
  std::filesystem::path keptIn;
  MapOptions options;

 private:
  void noteOption(const std::string& word);
};

}  // namespace adsm::map
