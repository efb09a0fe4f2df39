// What the runs gave, and what follows from it.
#pragma once

#include <filesystem>

#include "apps/compare/json.hpp"
#include "apps/compare/matrix.hpp"
#include "apps/compare/transcript.hpp"

namespace adsm::compare {

struct Run {
  double wallSeconds = 0;
  json::value counters;  // as in ADSM_STATS; null if no process wrote any
};

struct Series {
  Configuration configuration;
  std::vector<Run> runs;
  std::vector<Transcript> outputs;  // the distinct ones, those of warm-up runs too
  int outputCount = 0;
  std::optional<os::Outcome> failure;
  json::value traced;  // the counters of the extra run for the HTML report
};

// The value of ADSM_STATS under which every process of a run leaves a file in the folder.
std::string counterFiles(const std::filesystem::path& folder);
// Adds them up, and removes them. Ranks run side by side, so the times are those of the slowest.
json::value collectCounters(const std::filesystem::path& folder, double wallSeconds);

// The content of --json, from which the table, the CSV file and the HTML report are all made.
json::value documentOf(const std::vector<Series>& matrix, const Options& options, const os::Command& program,
                       bool wasInterrupted);

}  // namespace adsm::compare
