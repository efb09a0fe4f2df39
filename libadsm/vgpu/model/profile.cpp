#include "libadsm/vgpu/model/profile.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <memory>
#include <optional>
#include <set>

#include "libadsm/vgpu/model/built_in.hpp"

namespace adsm::vgpu::model {
namespace {

constexpr std::size_t largestFile = 64 << 10;
constexpr std::string_view version = "1";

struct Key {
  double Profile::* member;
  std::string_view name;
  double least, most;
  bool whole;
};

constexpr Key keys[] = {
#define ADSM_PROFILE_KEY(member, key, least, most, whole) {&Profile::member, key, least, most, whole},
#include "libadsm/vgpu/model/profile.def"
#undef ADSM_PROFILE_KEY
};

std::string normalised(std::string_view text) {
  constexpr std::string_view blanks = " \t";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  std::string word(text.substr(0, text.find_last_not_of(blanks) + 1));
  for (char& letter : word)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
  return word;
}

// Whatever the file holds, the message stays one short line.
std::string quote(std::string text) {
  constexpr std::size_t longest = 40;
  if (text.size() > longest) text = text.substr(0, longest) + "...";
  std::ranges::replace_if(text, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return '"' + text + '"';
}

// Not by printf, whose decimal point follows the program's locale.
std::string spell(double number) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), number, std::chars_format::general, 5).ptr};
}

std::optional<Profile> builtIn(const std::string& name) {
  const auto* found = std::ranges::find(builtInProfiles, name, &BuiltInProfile::name);
  return found != std::end(builtInProfiles) ? std::optional(parseProfile(found->text)) : std::nullopt;
}

std::string builtInNames() {
  std::string names;
  for (const BuiltInProfile& profile : builtInProfiles)
    names.append(names.empty() ? "" : ", ") += profile.name;
  return names;
}

class Parser {
 public:
  void read(std::string_view line) {
    ++line_;
    line = line.substr(0, line.find('#'));
    if (normalised(line).empty()) return;
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos)
      refuse(quote(std::string(line)) + " is not of the form key = value");
    const std::string key = normalised(line.substr(0, equals)), value = normalised(line.substr(equals + 1));
    if (!seen_.insert(key).second) refuse(key + " is given twice");
    if (key == "version") {
      if (value != version) refuse("it has version " + quote(value) + ", and this adsm reads version 1");
    } else if (key == "base") {
      base_ = builtIn(value);
      if (!base_) refuse("the base " + quote(value) + " is none of " + builtInNames());
    } else {
      assign(key, value);
    }
  }

  Profile finish() {
    if (!seen_.contains("version")) throw ProfileError("it lacks the line \"version = 1\"");
    for (const Key& key : keys) {
      if (profile_.*key.member >= 0) continue;
      if (!base_) {
        throw ProfileError("it lacks " + std::string(key.name) +
                           "; give that, or a line such as \"base = pcie5\" for all that is left out");
      }
      profile_.*key.member = *base_.*key.member;
    }
    return profile_;
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    throw ProfileError("line " + std::to_string(line_) + ": " + why);
  }

  void assign(const std::string& name, const std::string& value) {
    const Key* key = std::ranges::find(keys, name, &Key::name);
    if (key == std::end(keys)) refuse(quote(name) + " is not a key of a profile (docs/model.md lists them)");
    double number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    const bool inRange = number >= key->least && number <= key->most;
    if (error != std::errc{} || end != value.data() + value.size() || !inRange ||
        (key->whole && number != std::floor(number))) {
      refuse(name + " is " + quote(value) + ", and must be a " + (key->whole ? "whole " : "") +
             "number from " + spell(key->least) + " to " + spell(key->most));
    }
    profile_.*key->member = number;
  }

  Profile profile_;
  std::optional<Profile> base_;
  std::set<std::string> seen_;
  std::size_t line_ = 0;
};

}  // namespace

Profile parseProfile(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (text.find('\0') != std::string_view::npos) throw ProfileError("it is not UTF-8 text");
  Parser parser;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    parser.read(line);
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  }
  return parser.finish();
}

Profile loadProfile(const std::string& nameOrPath) {
  if (const std::optional<Profile> profile = builtIn(normalised(nameOrPath))) return *profile;
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(nameOrPath.c_str(), "rbe"));
  std::string text(largestFile + 1, '\0');
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    const std::string cause = std::strerror(errno);
    throw ProfileError("it is none of " + builtInNames() + ", and cannot be read as a file: " + cause);
  }
  if (text.size() > largestFile) throw ProfileError("it is larger than a profile may be, 64 KiB");
  return parseProfile(text);
}

std::string printProfile(const Profile& profile) {
  std::string text = "version = " + std::string(version) + "\n";
  for (const Key& key : keys) {
    text +=
        std::string(key.name) + " = " + spell(std::clamp(profile.*key.member, key.least, key.most)) + "\n";
  }
  return text;
}

}  // namespace adsm::vgpu::model
