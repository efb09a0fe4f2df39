// Runs one program for `adsm check-protocol`, or under a debugger. ADSM_PROTOCOL names the protocol.
#include <adsm/adsm.h>

#include <cstdio>
#include <stdexcept>

#include "apps/check-protocol/check.hpp"
#include "apps/check-protocol/interpreter.hpp"

int main(int argc, char** argv) try {
  using namespace adsm::check;
  if (argc != 2) throw std::runtime_error("usage: adsm-check-protocol PROGRAM-FILE");
  const Program program = readProgram(argv[1]);
  for (const auto& [variable, value] : program.settings) {
    if (const adsmError_t error = adsmConfigure(variable.c_str(), value.c_str()); error != adsmSuccess)
      throw std::runtime_error(adsmGetErrorString(error));
  }
  const std::string failures = interpret(program, [] {
    std::putchar(heartbeat);
    std::fflush(stdout);
  });
  std::fputs(failures.empty() ? agreement : failures.c_str(), stderr);
  return failures.empty() ? 0 : disagreementStatus;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 2;
}
