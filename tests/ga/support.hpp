// For programs that are built against Debian's Global Arrays too.
#pragma once

#include <ga.h>
#include <macdecls.h>
#include <mpi.h>

#include <cstdio>
#include <cstring>
#include <initializer_list>

#include "tests/ga/devices.hpp"

#define REQUIRE(condition) ((condition) ? void() : adsm::test::giveUp(__FILE__, __LINE__, #condition))

namespace adsm::test {

inline const char* currentStep = "";

inline void giveUp(const char* file, int line, const char* condition) {
  std::fprintf(stderr, "%s:%d: %s: not true: %s\n", file, line, currentStep, condition);
  MPI_Abort(MPI_COMM_WORLD, 3);
}

// Global Arrays' own header takes no constant strings.
inline char* text(const char* constant) {
  return const_cast<char*>(constant);
}

struct Step {
  const char* name;
  void (*run)();
};

// Runs the steps that the arguments name, or else all.
inline void runSteps(int argc, char** argv, std::initializer_list<Step> steps) {
  int ran = 0;
  for (const Step& step : steps) {
    bool isChosen = argc == 1;
    for (int index = 1; index < argc; ++index)
      isChosen = isChosen || std::strcmp(argv[index], step.name) == 0;
    if (!isChosen) continue;
    currentStep = step.name;
    step.run();
    ++ran;
  }
  REQUIRE(ran >= argc - 1);
}

}  // namespace adsm::test
