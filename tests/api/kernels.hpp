// Kernels for tests that are plain C++. Each function launches one through adsmLaunch.
#pragma once

#include <adsm/adsm.h>

#include <cstddef>

namespace adsm::test {

inline constexpr unsigned threadsPerBlock = 256;

// sum[i] = left[i] + right[i]
adsmError_t add(int* sum, const int* left, const int* right, std::size_t count,
                adsmStream_t stream = nullptr);
// values[i] += 1
adsmError_t increment(int* values, std::size_t count, adsmStream_t stream = nullptr);
// As increment, but a thread whose value becomes `count` then waits for many seconds.
adsmError_t incrementAndLinger(int* values, std::size_t count);
// *found = wanted, if it is among the values
adsmError_t find(const int* values, std::size_t count, int wanted, int* found);
// Inside the border, each cell becomes the sum of its four neighbours.
adsmError_t relax(unsigned* to, const unsigned* from, int width, int height);
// values[*index] = 7
adsmError_t storeAt(int* values, const long* index);

struct Node {
  Node* next;
  int value;
};
// Reverses each list in place, and doubles its values.
adsmError_t reverseLists(Node** heads, int count);

const void* incrementKernel();  // takes an int* and a size_t

}  // namespace adsm::test
