#include "apps/compare/matrix.hpp"

#include <adsm/adsm.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <sstream>

#include "apps/cli/probes.hpp"
#include "libadsm/runtime/plug_in.hpp"

namespace adsm::compare {
namespace {

using List = std::vector<std::string>;
using runtime::DeviceChoice;

std::string inherited(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

List split(const std::string& list, const char* flag) {
  List values;
  std::istringstream text(list + ",");
  for (std::string value; std::getline(text >> std::ws, value, ',');) {
    value.erase(value.find_last_not_of(" \t") + 1);
    if (value.empty()) throw std::runtime_error(fmt::format("{} '{}' has an empty value", flag, list));
    values.push_back(value);
  }
  return values;
}

// The runtime's own parser judges each value.
runtime::Settings parsed(const char* flag, const char* variable, const std::string& value) {
  try {
    std::vector<std::string> warnings;
    return runtime::parseSettings({{variable, value}}, warnings);
  } catch (const std::exception& failure) {
    throw std::runtime_error(fmt::format("{}: {}", flag, failure.what()));
  }
}

template <typename Value>
std::vector<Value> valuesOf(const List& lists, const char* flag, const char* variable,
                            Value runtime::Settings::* setting) {
  std::vector<Value> values;
  for (const std::string& list : lists) {
    for (const std::string& text : split(list, flag)) values.push_back(parsed(flag, variable, text).*setting);
  }
  if (lists.empty()) values.push_back(parsed(flag, variable, inherited(variable)).*setting);
  return values;
}

DeviceChoice parseDevices(const std::string& text) {
  return parsed("--devices", "ADSM_DEVICES", text).devices;
}

std::string nameOf(const DeviceChoice& choice) {
  if (choice.kind == DeviceChoice::Kind::automatic) return "auto";
  if (choice.kind == DeviceChoice::Kind::virtualGpus)
    return fmt::format("virtual:{}", choice.ordinals.size());
  return choice.ordinals.empty() ? "cuda" : fmt::format("cuda:{}", fmt::join(choice.ordinals, ","));
}

// The first few of the devices that `adsm run` would use; virtual GPUs come in any number.
DeviceChoice firstDevices(const std::string& number, os::Supervisor& supervisor) {
  DeviceChoice few = parseDevices("virtual:" + number), all = parseDevices(inherited("ADSM_DEVICES"));
  if (all.kind == DeviceChoice::Kind::virtualGpus || !chosenModel().empty()) return few;
  if (all.ordinals.empty()) {
    all.ordinals.resize(cli::countRealGpus(supervisor));
    std::iota(all.ordinals.begin(), all.ordinals.end(), 0);
  }
  if (all.ordinals.empty() && all.kind == DeviceChoice::Kind::automatic) return few;
  if (few.ordinals.size() > all.ordinals.size()) {
    throw std::runtime_error(
        fmt::format("--devices asks for {0} GPUs, and there are {1}; virtual:{0} needs none", number,
                    all.ordinals.size()));
  }
  all.ordinals.resize(few.ordinals.size());
  return {DeviceChoice::Kind::cuda, all.ordinals};
}

// A number goes on with what stands before it: "cuda:0,1" is one value, and "virtual:1,2" is two.
List devicesOf(const List& lists, os::Supervisor& supervisor) {
  List values;
  for (const std::string& list : lists) {
    std::string named;  // the latest value that is no plain number
    for (const std::string& text : split(list, "--devices")) {
      if (text.find_first_not_of("0123456789") != std::string::npos) {
        values.push_back(named = nameOf(parseDevices(text)));
      } else if (named.starts_with("cuda:")) {
        values.back() = nameOf(parseDevices(values.back() + "," + text));
      } else if (named.starts_with("virtual:")) {
        values.push_back(nameOf(parseDevices("virtual:" + text)));
      } else {
        values.push_back(nameOf(firstDevices(text, supervisor)));
      }
    }
  }
  if (lists.empty()) values.push_back(nameOf(parseDevices(inherited("ADSM_DEVICES"))));
  return values;
}

}  // namespace

std::string chosenModel() {
  return parsed("--model", "ADSM_MODEL", inherited("ADSM_MODEL")).model;
}

std::map<std::string, std::string> Configuration::variables() const {
  // The program may change its folder before it starts the runtime.
  return {{"ADSM_PROTOCOL",
           runtime::isPlugIn(protocol) ? std::filesystem::absolute(protocol).string() : protocol},
          {"ADSM_DEVICES", devices},
          {"ADSM_BLOCK_SIZE", std::to_string(blockSize)},
          {"ADSM_ROLLING_SIZE", rollingSize.value_or(0) == 0 ? "auto" : std::to_string(*rollingSize)}};
}

std::vector<Configuration> matrixOf(const Options& options, os::Supervisor& supervisor) {
  using runtime::Settings;
  const List protocols =
      valuesOf(options.protocols.empty() ? List{"adaptive,rolling,lazy,batch"} : options.protocols,
               "--protocols", "ADSM_PROTOCOL", &Settings::protocol);
  const auto blockSizes =
      valuesOf(options.blockSizes, "--block-sizes", "ADSM_BLOCK_SIZE", &Settings::blockSize);
  const auto rollingSizes =
      valuesOf(options.rollingSizes, "--rolling-sizes", "ADSM_ROLLING_SIZE", &Settings::rollingSize);
  for (const std::string& protocol : protocols) {
    if (runtime::isPlugIn(protocol)) cli::requirePlugIn(supervisor, protocol);
  }

  std::vector<Configuration> matrix;
  for (const std::string& devices : devicesOf(options.devices, supervisor)) {
    for (const std::string& protocol : protocols) {
      for (const std::uint64_t blockSize : blockSizes) {
        for (const std::uint64_t rollingSize : rollingSizes) {
          Configuration configuration{protocol, devices, blockSize};
          if (protocol == "rolling" || runtime::isPlugIn(protocol)) configuration.rollingSize = rollingSize;
          if (std::ranges::count(matrix, configuration) == 0) matrix.push_back(configuration);
        }
      }
    }
  }
  return matrix;
}

}  // namespace adsm::compare
