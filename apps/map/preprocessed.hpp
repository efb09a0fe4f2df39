// Positions in a preprocessor's output, which has no comments, and line markers and pragmas on lines of their
// own.
#pragma once

#include <string_view>

namespace adsm::map {

// The start of the first token at or after `position`.
unsigned skipBlanks(std::string_view text, unsigned position);
// The end of the last token before `position`. Text that is put there comes before any pragma of the next
// statement.
unsigned endOfPreviousToken(std::string_view text, unsigned position);
// With the semicolon, which libclang leaves out of some statements.
unsigned endOfStatement(std::string_view text, unsigned end);
// Whether `position` lies between `#pragma scop` and `#pragma endscop`.
bool isMarked(std::string_view text, unsigned position);

}  // namespace adsm::map
