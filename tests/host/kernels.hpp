// Each launches a kernel, and returns what the launch did.
#pragma once

#include <adsm/adsm.h>

#include <cstddef>
#include <cstdint>

namespace adsm::test {

using Word = std::uint32_t;

struct Node {
  Node* next = nullptr;
  Word value = 0;
};

adsmError_t addToEach(Word* words, std::size_t count, Word amount);
adsmError_t addToEachOf(Word* to, const Word* from, std::size_t count);       // to[i] += from[i]
adsmError_t countByValue(Word* bins, const Word* values, std::size_t count);  // ++bins[values[i]], atomically
// Follows stored pointers, so it may read and write every allocation.
adsmError_t addAlong(Node* list, Word amount);
// The same for reading; it writes only `sum`.
adsmError_t sumAlong(const Node* list, Word* sum);
// Sets `word` to 1 after about so many milliseconds.
adsmError_t setLater(Word* word, int milliseconds);

}  // namespace adsm::test
