// A short, repeatable run of what the fuzzers do at length.
#include <gtest/gtest.h>

#include <random>

#include "tests/ptx/fuzz/readers.hpp"
#include "tests/ptx/support.hpp"

namespace adsm::test {
namespace {

std::string mutated(std::string input, std::mt19937& random) {
  const std::size_t position = random() % input.size(), length = 1 + random() % 24;
  switch (random() % 4) {
    case 0: input[position] = static_cast<char>(random()); break;
    case 1: input.erase(position, length); break;
    case 2: input.insert(position, input.substr(random() % input.size(), length)); break;
    default: input[position] = input[random() % input.size()];
  }
  return input;
}

void expectBothOutcomes(bool (*read)(std::string_view), const std::string& name, int rounds) {
  const std::string original = sample(name);
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < rounds; ++round) {
    const std::string input = mutated(original, random);
    ASSERT_NO_THROW(accepted += read(input)) << name << ", round " << round;
  }
  EXPECT_GT(accepted, 0) << name;
  EXPECT_LT(accepted, rounds) << name;
}

TEST(Mutation, DamagedPtxIsReadOrRefused) {
  for (const char* name : {"syntax.ptx", "modern.ptx", "caller.ptx", "clang.ptx", "opencl.ptx"})
    expectBothOutcomes(readPtx, name, 1000);
}

TEST(Mutation, DamagedFatBinariesAreReadOrRefused) {
  for (const char* name : {"zstd.fatbin", "lz4.fatbin", "plain.fatbin", "targets.fatbin"})
    expectBothOutcomes(readImage, name, 5000);
}

}  // namespace
}  // namespace adsm::test
