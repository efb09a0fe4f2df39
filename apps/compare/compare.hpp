// adsm compare: one program under many settings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/cli/layout.hpp"
#include "os/command.hpp"

namespace adsm::compare {

struct Options {
  // Each element is a list with commas.
  std::vector<std::string> protocols, blockSizes, rollingSizes, devices;
  int repeats = 3;
  std::optional<int> warmUps;
  double timeoutSeconds = 600;
  std::vector<std::string> ignoredLines;  // regular expressions
  bool showsOutput = false;
  std::string csvFile, jsonFile, htmlFile;
};

// The environment is set up as for `adsm run`. Returns the exit status, and throws for a mistake in the
// options.
int compare(const Options& options, const cli::Layout& layout, const os::Command& program);

}  // namespace adsm::compare
