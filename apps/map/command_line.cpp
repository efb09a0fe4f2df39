#include "apps/map/command_line.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <fstream>
#include <optional>
#include <stdexcept>

namespace adsm::map {
namespace {

using Role = CommandLine::Argument::Role;

bool isOneOf(const std::string& word, std::string_view list) {
  return list.find(' ' + word + ' ') != std::string_view::npos;
}

bool takesNextWord(const std::string& option) {
  return isOneOf(option,
                 " -o -x -I -D -U -L -l -A -B -T -u -e -z -MF -MT -MQ -MJ -include -imacros -isystem -iquote "
                 "-idirafter -iprefix"
                 " -iwithprefix -iwithprefixbefore -isysroot -imultilib -Xlinker -Xassembler -Xpreprocessor "
                 "-Xclang -mllvm"
                 " -target -aux-info -dumpbase -dumpbase-ext -dumpdir -wrapper -specs --param --sysroot "
                 "--output --include ");
}

// As gcc reads them: blanks separate, quotes group, and a backslash takes the next character as it is.
std::vector<std::string> wordsIn(std::istream& file) {
  std::vector<std::string> words;
  bool inWord = false;
  char quote = 0;
  for (char letter = 0; file.get(letter);) {
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      inWord = false;
      continue;
    }
    if (!std::exchange(inWord, true)) words.emplace_back();
    if (letter == quote || (quote == 0 && (letter == '"' || letter == '\''))) {
      quote = letter == quote ? '\0' : letter;
    } else if (letter != '\\' || file.get(letter)) {
      words.back() += letter;
    }
  }
  return words;
}

void expandResponseFiles(std::vector<std::string>& words) {
  constexpr int mostFiles = 2000;
  for (int index = 0, files = 0; index < std::ssize(words);) {
    std::ifstream file(words[index].starts_with('@') ? words[index].substr(1) : "");
    if (!file) {
      ++index;
      continue;
    }
    if (++files > mostFiles) throw std::runtime_error(words[index] + " includes itself");
    const std::vector<std::string> inside = wordsIn(file);
    words.insert(words.erase(words.begin() + index), inside.begin(), inside.end());
  }
}

Role roleOf(const std::string& word, const std::string& language) {
  if (word == "-" || !word.starts_with('-')) {
    const bool isC = language.empty() || language == "none" ? word.ends_with(".c") : language == "c";
    // A pipe can be read only once.
    return isC && std::filesystem::is_regular_file(word) && !word.starts_with("/dev/") ? Role::cSource
                                                                                       : Role::otherInput;
  }
  if (word.starts_with("-o") || word.starts_with("--output")) return Role::output;
  if (word == "-c" || word == "-S") return Role::stage;
  if (word.starts_with("-x")) return Role::language;
  if (word.starts_with("-M") || word.starts_with("-Wp,-M") || word.starts_with("-save-temps"))
    return Role::dependencyOutput;
  return isOneOf(word, " -P -C -CC -dM -dD -dI -dN -dU -g3 -ggdb3 -fdirectives-only ")
             ? Role::preprocessorOutput
             : Role::option;
}

double secondsIn(const std::string& text) {
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc() || end != text.data() + text.size() || !(seconds > 0))
    throw std::runtime_error("--budget needs a positive number of seconds, not `" + text + '`');
  return seconds;
}

}  // namespace

CommandLine::CommandLine(std::vector<std::string> words) {
  expandResponseFiles(words);
  std::string language;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto valueOf = [&](const std::string& option) -> std::optional<std::string> {
      if (word->starts_with(option + '=') && *word != option + '=') return word->substr(option.size() + 1);
      if (*word != option && *word != option + '=') return std::nullopt;
      if (*word != option || word + 1 == words.end())
        throw std::runtime_error(option + " needs a value; `adsm map --help` tells more");
      return *++word;
    };
    if (*word == "--help" || *word == "--report") {
      (*word == "--help" ? wantsHelp : reports) = true;
    } else if (const std::optional<std::string> folder = valueOf("--keep")) {
      keptIn = *folder;
    } else if (const std::optional<std::string> seconds = valueOf("--budget")) {
      options.budget = secondsIn(*seconds);
    } else if (const std::optional<std::string> program = valueOf("--cc")) {
      compiler = *program;
    } else {
      Argument& argument = arguments.emplace_back(Argument{roleOf(*word, language), {*word}, language});
      noteOption(*word);
      if (takesNextWord(*word) && word + 1 != words.end()) argument.words.push_back(*++word);
      if (argument.words.back() == "-" || argument.words.back() == "/dev/stdout" ||
          argument.words[0] == "/dev/stdin")
        options.obstacle = "is compiled from or to a pipe";
      if (argument.role == Role::language)
        language = argument.words.size() == 2 ? argument.words[1] : argument.words[0].substr(2);
    }
  }
}

void CommandLine::noteOption(const std::string& word) {
  Arithmetic& arithmetic = options.arithmetic;
  const std::string positive = word.starts_with("-fno-") ? "-f" + word.substr(5) : word;
  if (isOneOf(positive, " -ffast-math -Ofast -funsafe-math-optimizations -fassociative-math "))
    arithmetic.reordersFloats = word == positive;
  if (isOneOf(positive, " -ffast-math -Ofast ")) fusesMultiplyAdd = word == positive;
  if (word.starts_with("-ffp-contract=")) fusesMultiplyAdd = !word.ends_with("=off");
  if (isOneOf(word, " -ffast-math -Ofast -fno-math-errno -fmath-errno "))
    mathSetsErrno = word == "-fmath-errno";
  if (positive == "-fwrapv") arithmetic.wraps = word == positive;
  if (word == "-fno-strict-overflow") arithmetic.wraps = true;
  if (word.starts_with("-fsanitize=") && word != "-fsanitize=undefined") replacesMalloc = false;
  // With these, C means something that kernels do not do, or the program cannot load libadsm.
  if (isOneOf(word,
              " -m16 -m32 -mx32 -static -static-pie -nostdlib -ffreestanding -ftrapv -frounding-math "
              "-fsignaling-nans"
              " -fsingle-precision-constant -mfpmath=387 -mfpmath=both -fopenacc "
              "-traditional-cpp -fno-builtin ") ||
      word.starts_with("-fpack-struct") || word.starts_with("-fsso-struct") ||
      word.starts_with("-fexec-charset")) {
    options.obstacle = "is compiled with " + word;
  }
}

bool CommandLine::has(const std::string& option) const {
  return std::ranges::any_of(arguments,
                             [&](const Argument& argument) { return argument.words[0] == option; });
}

bool CommandLine::compiles() const {
  const auto isInput = [](const Argument& argument) {
    return argument.role == Role::cSource || argument.role == Role::otherInput;
  };
  const auto onlyAsks = [](const Argument& argument) {
    const std::string& word = argument.words[0];
    return isOneOf(word, " -E -M -MM -fsyntax-only -### --version -dumpversion -dumpmachine -dumpspecs ") ||
           word.starts_with("-print-");
  };
  return std::ranges::any_of(arguments, isInput) && std::ranges::none_of(arguments, onlyAsks);
}

bool CommandLine::links() const {
  const auto isHeader = [](const Argument& argument) {
    return argument.role == Role::otherInput && argument.words[0].ends_with(".h");
  };
  const auto keepsLibrariesOut = [](const Argument& argument) {
    return isOneOf(argument.words[0], " -c -S -r -static -static-pie -m16 -m32 -mx32 ");
  };
  return compiles() && std::ranges::none_of(arguments, keepsLibrariesOut) &&
         std::ranges::none_of(arguments, isHeader);
}

std::filesystem::path CommandLine::output() const {
  std::string path = "a.out";
  for (const auto& [role, words, language] : arguments) {
    if (role == Role::output)
      path = words.size() == 2 ? words[1]
                               : words[0].substr(words[0].starts_with("--") ? words[0].find('=') + 1 : 2);
  }
  return path;
}

os::Command CommandLine::original() const {
  os::Command command = {compiler};
  for (const Argument& argument : arguments) std::ranges::copy(argument.words, std::back_inserter(command));
  return command;
}

os::Command CommandLine::preprocess(const Argument& source, const std::filesystem::path& result) const {
  os::Command command = {compiler};
  for (const Argument& argument : arguments) {
    if (argument.role == Role::option) std::ranges::copy(argument.words, std::back_inserter(command));
  }
  command.insert(command.end(), {"-w", "-E", "-x", "c", source.words[0], "-o", result});
  return command;
}

os::Command CommandLine::rebuild(const std::map<const Argument*, std::filesystem::path>& replacements) const {
  os::Command command = {compiler};
  for (const Argument& argument : arguments) {
    if (const auto replaced = replacements.find(&argument); replaced != replacements.end()) {
      command.insert(command.end(), {"-x", "cpp-output", replaced->second, "-x",
                                     argument.language.empty() ? "none" : argument.language});
    } else if (argument.role != Role::dependencyOutput && argument.words[0] != "-pedantic-errors") {
      std::ranges::copy(argument.words, std::back_inserter(command));
    }
  }
  command.emplace_back("-w");
  return command;
}

std::vector<std::string> CommandLine::languageFlags() const {
  std::vector<std::string> flags;
  for (const Argument& argument : arguments) {
    const std::string& word = argument.words[0];
    if (word.starts_with("-std=") ||
        isOneOf(word,
                " -ansi -funsigned-char -fsigned-char -fno-signed-char -fno-unsigned-char -fshort-enums"
                " -fshort-wchar -fopenmp -fopenmp-simd -fwrapv ")) {
      flags.push_back(word);
    }
  }
  return flags;
}

}  // namespace adsm::map
