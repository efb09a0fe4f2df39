// What the fuzzers and the mutation test do with one input. Each says whether the input was accepted. Any
// exception that leaves them, like any crash, is a fault in adsm.
#pragma once

#include <string_view>

namespace adsm::test {

// Parses; then prints, links and rewrites what was parsed.
bool readPtx(std::string_view input);

// Takes the PTX out of a fat binary.
bool readImage(std::string_view input);

}  // namespace adsm::test
