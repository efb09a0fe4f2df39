// Seeded random programs, each run on adsm and on a plain sequential model at once.
#pragma once

#include <cstdint>
#include <string>

namespace adsm::test {

struct RandomProgram {
  std::uint64_t seed = 1;
  int steps = 100;             // of each thread
  bool large = false;          // launches on megabytes, which are pipelined and run in rounds
  int threads = 1;             // each has arrays of its own, and a slice of one that all use
  bool storesPointers = true;  // a kernel that loads a pointer needs room for every allocation
};

// Empty if every byte agrees with the model; else the first difference, and the steps that led to it.
std::string run(const RandomProgram& program);

}  // namespace adsm::test
