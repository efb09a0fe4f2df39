#include "apps/map/preprocessed.hpp"

#include <algorithm>

namespace adsm::map {
namespace {

constexpr std::string_view blanks = " \t\r\n\f\v";
constexpr std::size_t none = std::string_view::npos;

}  // namespace

unsigned skipBlanks(std::string_view text, unsigned position) {
  std::size_t next = text.find_first_not_of(blanks, position);
  while (next != none && text[next] == '#') next = text.find_first_not_of(blanks, text.find('\n', next));
  return std::min(next, text.size());
}

unsigned endOfPreviousToken(std::string_view text, unsigned position) {
  while (position != 0) {
    const std::size_t last = text.find_last_not_of(blanks, position - 1);
    if (last == none) break;
    const std::size_t line = text.rfind('\n', last) + 1;
    if (text[text.find_first_not_of(blanks, line)] != '#') return last + 1;
    position = line;
  }
  return 0;
}

unsigned endOfStatement(std::string_view text, unsigned end) {
  if (end == 0 || text[end - 1] == ';' || text[end - 1] == '}') return end;
  const unsigned next = skipBlanks(text, end);
  return next < text.size() && text[next] == ';' ? next + 1 : end;
}

bool isMarked(std::string_view text, unsigned position) {
  const std::size_t opened = text.rfind("\n#pragma scop", position);
  return opened != none && text.find("\n#pragma endscop", opened) > position;
}

}  // namespace adsm::map
