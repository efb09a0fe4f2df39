// One table of settings drives the environment variables, the flags of `adsm run`, adsmConfigure and the
// docs.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libadsm/partition/split_mode.hpp"

namespace adsm::runtime {

struct DeviceChoice {
  enum class Kind : std::uint8_t { automatic, cuda, virtualGpus };
  Kind kind = Kind::automatic;
  std::vector<int> ordinals;  // empty: all that there are
};

struct Settings {
  DeviceChoice devices;
  std::string protocol;  // a built-in one's name, or a path
  partition::SplitMode split = partition::SplitMode::automatic;
  std::uint64_t blockSize = 0;
  std::uint64_t rollingSize = 0;  // 0: the protocol decides
  bool footprints = true;
  std::uint64_t virtualMemory = 0;
  bool virtualPeerAccess = true;
  std::optional<std::uint64_t> virtualCheckSeed;
  std::string model;  // a profile's name or path; empty: none
  bool verify = false;
  std::string explainFile;       // "-": stderr
  std::string memoryReportFile;  // "-": stderr
  std::string statsFile, traceFile;
};

struct Setting {
  std::string_view variable;  // "ADSM_DEVICES"
  std::string_view flag;      // "--devices"
  std::string_view defaultValue;
  std::string_view values;  // the valid ones, in words
  std::string_view meaning;
  bool (*apply)(Settings& settings, const std::string& value);  // false if the value is not valid
  std::string_view flagMeans;  // if not empty, the flag takes no value and stands for this one
};

std::span<const Setting> settingTable();

// From variables' names to their values; an empty value means the default. Throws adsm::Error for a bad
// value. A name that is not in the table adds to `warnings`. Both list what is valid.
Settings parseSettings(const std::map<std::string, std::string>& values, std::vector<std::string>& warnings);

}  // namespace adsm::runtime
