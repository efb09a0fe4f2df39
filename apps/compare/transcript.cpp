#include "apps/compare/transcript.hpp"

#include <fmt/format.h>
#include <regex.h>

#include <algorithm>
#include <array>
#include <list>
#include <optional>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace adsm::compare {
namespace {

constexpr std::size_t keptLines = 1000, keptBytes = 1 << 20, longestLine = 1000, shownBytes = 60;
constexpr std::size_t none = std::string_view::npos;
constexpr std::string_view middleMark = "(the middle of a long output, digest ";

class Pattern {
 public:
  explicit Pattern(const std::string& text) {
    const int error = regcomp(&compiled_, text.c_str(), REG_EXTENDED | REG_NOSUB);
    if (error == 0) return;
    std::array<char, 200> why{};
    regerror(error, &compiled_, why.data(), why.size());
    throw std::runtime_error(fmt::format("--ignore '{}' is not valid: {}", text, why.data()));
  }
  Pattern(const Pattern&) = delete;
  ~Pattern() { regfree(&compiled_); }

  bool isIn(std::string_view line) const {
    if (line.ends_with('\n')) line.remove_suffix(1);
    return regexec(&compiled_, std::string(line).c_str(), 0, nullptr, 0) == 0;
  }

 private:
  regex_t compiled_{};
};

void appendLines(Transcript& lines, std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    lines.emplace_back(line.substr(0, longestLine));
    if (line.size() > longestLine)
      lines.back() += fmt::format("... {}", XXH3_64bits(line.data(), line.size()));
    text.remove_prefix(line.size());
  }
}

struct Split {
  std::string words;  // without the blanks that pad numbers
  std::vector<std::string_view> numbers;
};

Split splitOf(std::string_view line) {
  const auto isDigit = [&](std::size_t at) { return at < line.size() && line[at] >= '0' && line[at] <= '9'; };
  const auto numberLength = [&](std::size_t start) -> std::size_t {
    if (!isDigit(start)) return 0;
    if (line.substr(start, 2) == "0x")
      return std::min(line.find_first_not_of("0123456789abcdefABCDEF", start + 2), line.size()) - start;
    std::size_t at = start;
    const auto takeDigitsAfter = [&](std::string_view lead) {
      if (!line.substr(at).starts_with(lead) || !isDigit(at + lead.size())) return;
      for (at += lead.size(); isDigit(at);) ++at;
    };
    for (const std::string_view lead : {"", ".", "e-", "e+", "E-", "E+"}) takeDigitsAfter(lead);
    return at - start;
  };
  Split split;
  for (std::size_t at = 0; at < line.size();) {
    if (const std::size_t length = numberLength(at); length > 0) {
      split.numbers.push_back(line.substr(at, length));
      split.words += '0';
      at += length;
    } else if (line[at++] != ' ') {
      split.words += line[at - 1];
    }
  }
  return split;
}

// Nothing if the lines differ in more than numbers.
std::optional<std::set<Place>> numbersApart(std::size_t line, std::string_view one, std::string_view other) {
  const Split first = splitOf(one), second = splitOf(other);
  if (first.words != second.words) return std::nullopt;
  std::set<Place> places;
  for (std::size_t index = 0; index < first.numbers.size(); ++index) {
    if (first.numbers[index] != second.numbers[index]) places.emplace(line, index);
  }
  if (places.empty()) return std::nullopt;
  return places;
}

std::string describe(const Transcript& actual, const Transcript& expected, std::size_t line) {
  const auto textOf = [line](const Transcript& lines) {
    return line < lines.size() ? std::string_view(lines[line]) : "";
  };
  const std::string_view got = textOf(actual), wanted = textOf(expected);
  if (got.starts_with(middleMark) || wanted.starts_with(middleMark))
    return fmt::format("a line after line {} differs", line);
  const std::size_t same = std::ranges::mismatch(got, wanted).in1 - got.begin();
  const std::size_t start = same < shownBytes ? 0 : same - shownBytes / 2;
  const auto shown = [start](std::string_view text) -> std::string {
    if (text.empty()) return "nothing";
    if (text.ends_with('\n')) text.remove_suffix(1);
    return fmt::format("\"{}{}{}\"", start > 0 ? "..." : "", text.substr(start, shownBytes),
                       text.size() > start + shownBytes ? "..." : "");
  };
  const bool isAfterMiddle = std::any_of(actual.begin(), actual.begin() + line, [](const std::string& text) {
    return text.starts_with(middleMark);
  });
  return fmt::format(isAfterMiddle ? fmt::runtime("line {1} from the end is {2}, not {3}")
                                   : fmt::runtime("line {0} is {2}, not {3}"),
                     line + 1, actual.size() - line, shown(got), shown(wanted));
}

}  // namespace

// What is kept depends on the text alone, and not on the pieces that it came in.
struct Recorder::State {
  std::list<Pattern> ignored;
  std::string line;  // that has not ended yet, while there are patterns
  std::string head, tail;
  std::size_t headLines = 0;
  XXH3_state_t middle{};
  bool hasMiddle = false;

  void keep(std::string_view text) {
    while (!text.empty() && headLines < keptLines && head.size() < keptBytes) {
      head += text.front();
      headLines += text.front() == '\n';
      text.remove_prefix(1);
    }
    tail += text;
    if (tail.size() > 8 * keptBytes) shortenTail();
  }

  void shortenTail() {
    std::size_t cut = tail.size();
    for (std::size_t count = 0; count <= keptLines && cut > 0; ++count) {
      const std::size_t end = std::string_view(tail).substr(0, cut).rfind('\n');
      cut = end == none ? 0 : end + (count == keptLines);
    }
    cut = std::max(cut, tail.size() - std::min(tail.size(), keptBytes));
    hasMiddle |= cut > 0;
    XXH3_64bits_update(&middle, tail.data(), cut);
    tail.erase(0, cut);
  }

  void endLine() {
    if (std::ranges::none_of(ignored, [&](const Pattern& pattern) { return pattern.isIn(line); })) keep(line);
    line.clear();
  }
};

Recorder::Recorder(const std::vector<std::string>& ignored) : state_(std::make_unique<State>()) {
  for (const std::string& text : ignored) state_->ignored.emplace_back(text);
  XXH3_64bits_reset(&state_->middle);
}

Recorder::~Recorder() = default;

void Recorder::add(std::string_view text) {
  if (state_->ignored.empty()) return state_->keep(text);
  for (const char letter : text) {
    state_->line += letter;
    if (letter == '\n' || state_->line.size() == keptBytes) state_->endLine();
  }
}

Transcript Recorder::finish() {
  state_->endLine();
  state_->shortenTail();
  Transcript lines;
  appendLines(lines, state_->head);
  if (state_->hasMiddle)
    lines.push_back(fmt::format("{}{})", middleMark, XXH3_64bits_digest(&state_->middle)));
  appendLines(lines, state_->tail);
  return lines;
}

std::set<Place> differingNumbers(const Transcript& one, const Transcript& other) {
  std::set<Place> places;
  for (std::size_t line = 0; line < std::min(one.size(), other.size()); ++line) {
    if (one[line] != other[line])
      places.merge(numbersApart(line, one[line], other[line]).value_or(std::set<Place>{}));
  }
  return places;
}

std::string firstDifference(const Transcript& actual, const Transcript& expected,
                            const std::set<Place>& excused) {
  const std::size_t common = std::min(actual.size(), expected.size());
  for (std::size_t line = 0; line < common; ++line) {
    if (actual[line] == expected[line]) continue;
    const auto places = numbersApart(line, actual[line], expected[line]);
    if (!places || !std::ranges::includes(excused, *places)) return describe(actual, expected, line);
  }
  return actual.size() == expected.size() ? "" : describe(actual, expected, common);
}

}  // namespace adsm::compare
