// adsm check-protocol: random programs under one protocol, and the shortest that fails.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace adsm::check {

struct Options {
  std::string protocol;
  int programs = 60;
  std::uint64_t seed = 1;      // of the first program
  double timeoutSeconds = 15;  // of one step
  std::string replayFile, saveFile;
};

// `runner` is adsm-check-protocol. Returns the exit status; throws for a plug-in or a file that cannot be
// used.
int checkProtocol(const Options& options, const std::filesystem::path& runner);

// How the runner tells its verdict. A plug-in that calls exit(0) has not passed, so the status is not enough.
constexpr const char* agreement = "every byte agrees with the model\n";
constexpr int disagreementStatus = 10;
constexpr char heartbeat = '\6';  // on stdout, after each step

}  // namespace adsm::check
