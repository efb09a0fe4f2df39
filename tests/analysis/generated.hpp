// What the generator of kernels and the programs that run them agree on.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace adsm::analysis {

inline constexpr int generatedElements = 1 << 19;  // in each of the two arrays

// Where stores race, there are two teams of thread blocks, and each stores a value of its own. This element
// of `in` has a bit for each team that takes part.
inline constexpr int teamsAt = 4095;
inline constexpr int firstTeam = 1, secondTeam = 2;

// A kernel is given the start, the middle or the end of `out`. In elements.
inline int outOffsetOf(const std::string& kernel) {
  return kernel.starts_with("fromEnd")      ? generatedElements
         : kernel.starts_with("fromMiddle") ? generatedElements / 2
                                            : 0;
}

inline std::vector<int> initialIn() {
  std::minstd_rand random(1);
  std::vector<int> in(generatedElements);
  for (int& element : in) element = static_cast<int>(random() % 200);
  return in;
}

// Half of the bytes are those that some store writes, so a merge that compares bytes would tear a value. No
// element begins as a team's value, and as floats they give the same sum in any order.
inline std::vector<int> initialOut() {
  std::minstd_rand random(2);
  const auto byte = [&] { return std::vector{0, 1, 2, 0x5a}[random() % 4]; };
  std::vector<int> out(generatedElements);
  constexpr std::size_t period = 1021;
  for (std::size_t index = 0; index < out.size(); ++index) {
    if (index >= period) {
      out[index] = out[index - period];
      continue;
    }
    do {
      for (int count = 0; count < 4; ++count) out[index] = static_cast<int>(out[index] * 256U + byte());
    } while (out[index] % 0x10000 == 0x0101 || out[index] % 0x10000 == 0x0202);
  }
  return out;
}

}  // namespace adsm::analysis
