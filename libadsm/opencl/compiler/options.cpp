#include "libadsm/opencl/compiler/options.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <optional>

namespace adsm::opencl {
namespace {

struct Known {
  std::string_view name;
  bool reachesClang = true;  // the others only allow something, or ask for what is always done
  bool whenCompiling = true, whenLinking = false;
};

constexpr Known known[] = {
    {"-w"},
    {"-Werror"},
    {"-cl-single-precision-constant"},
    {"-cl-fp32-correctly-rounded-divide-sqrt"},
    {"-cl-mad-enable"},
    {"-cl-no-signed-zeros", true, true, true},
    {"-cl-no-signed-zeroes", false, true, true},
    {"-cl-unsafe-math-optimizations", true, true, true},
    {"-cl-finite-math-only", true, true, true},
    {"-cl-fast-relaxed-math", true, true, true},
    {"-cl-denorms-are-zero", false, true, true},
    {"-cl-no-subgroup-ifp", false, true, true},
    {"-cl-opt-disable", false},
    {"-cl-strict-aliasing", false},
    {"-cl-uniform-work-group-size", false},
    {"-cl-kernel-arg-info", false},
    {"-g", false},
    {"-create-library", false, false, true},
    {"-enable-link-options", false, false, true},
};

[[noreturn]] void refuse(const std::string& why) {
  throw BuildFailure{BuildFailure::Cause::options, "error: " + why + "\n"};
}

// Double quotes keep spaces in a word, and a backslash keeps a quote or a space. Nothing else is special.
std::vector<std::string> splitWords(std::string_view text) {
  std::vector<std::string> words;
  std::optional<std::string> word;
  bool quoted = false;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char next = index + 1 < text.size() ? text[index + 1] : '\0';
    if (std::isspace(static_cast<unsigned char>(text[index])) != 0 && !quoted) {
      if (word) words.push_back(*word);
      word.reset();
      continue;
    }
    if (!word) word.emplace();
    if (text[index] == '"') {
      quoted = !quoted;
    } else {
      *word += text[index] == '\\' && (next == '"' || next == ' ') ? text[++index] : text[index];
    }
  }
  if (quoted) refuse("the options have a quote that is not closed");
  if (word) words.push_back(*word);
  return words;
}

void addNamed(Options& options, const std::string& word, Options::Stage stage) {
  const bool links = stage == Options::Stage::link;
  if (constexpr std::string_view prefix = "-cl-std="; !links && word.starts_with(prefix)) {
    constexpr std::string_view languages[] = {"CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0"};
    options.language = word.substr(prefix.size());
    if (std::ranges::count(languages, options.language) == 0) refuse(word + " names no version of OpenCL C");
    return;
  }
  const Known* option = std::ranges::find(known, word, &Known::name);
  if (option == std::end(known) || !(links ? option->whenLinking : option->whenCompiling))
    refuse("'" + word + "' is not an option of OpenCL's " + (links ? "linker" : "compiler"));
  if (option->reachesClang) options.flags.push_back(word);
  options.createsLibrary |= word == "-create-library";
  options.keepsLines |= word == "-g";
}

}  // namespace

Options Options::parse(std::string_view text, Stage stage) {
  Options options;
  const std::vector<std::string> words = splitWords(text);
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string flag = word->substr(0, 2);
    if (stage == Stage::link || (flag != "-D" && flag != "-I")) {
      addNamed(options, *word, stage);
      continue;
    }
    const std::string value = *word != flag ? word->substr(2) : ++word != words.end() ? *word : "";
    if (value.empty()) refuse(flag + " lacks its value");
    // Joined to its flag, a value cannot be taken for an option or a file of options.
    if (flag == "-I") {
      std::error_code ignored;
      options.folders.push_back(std::filesystem::current_path(ignored) / value);
    } else if (std::isalpha(static_cast<unsigned char>(value[0])) != 0 || value[0] == '_') {
      options.flags.push_back(flag + value);
    } else {
      refuse("-D needs the name of a macro, and '" + value + "' is none");
    }
  }
  if (!options.createsLibrary && std::ranges::count(words, "-enable-link-options") != 0 &&
      stage == Stage::link)
    refuse("-enable-link-options needs -create-library");
  return options;
}

}  // namespace adsm::opencl
