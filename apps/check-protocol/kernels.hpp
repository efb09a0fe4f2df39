#pragma once

#include <cstddef>
#include <cstdint>

namespace adsm::check {

using Word = std::uint32_t;

// A kernel may read `count` words of `from`, and read or write `count` words of `to`. The two never overlap.
struct Operands {
  Word* to;
  const Word* from;
  int count;
  int width;  // of a row, for those that see a matrix
  Word salt;
};

struct KernelCode {
  const void* onDevice;
  void (*model)(const Operands& on, int index);
};

const KernelCode& codeOf(std::size_t kernel);  // by its place in kernels.def
const void* storingKernel();                   // takes an Operands* and the Operands to put there

}  // namespace adsm::check
