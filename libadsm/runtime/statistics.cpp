#include "libadsm/runtime/statistics.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "libadsm/runtime/context.hpp"
#include "libadsm/runtime/local_rank.hpp"
#include "libadsm/runtime/runtime.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"

namespace adsm::runtime {
namespace {

std::string toJson(const adsmStats& counters) {
  std::vector<std::string> devices;
  for (const auto& device : std::span(counters.devices, counters.deviceCount)) {
    devices.push_back(
        fmt::format(R"({{"thread_blocks": {}, "peak_bytes": {}}})", device.threadBlocks, device.peakBytes));
  }
  return fmt::format(R"({{"faults": {{"read": {}, "write": {}}},
 "bytes": {{"host_to_device": {}, "device_to_host": {}, "device_to_device": {}, "remote": {}}},
 "launches": {{"total": {}, "split": {}}},
 "devices": [{}]}}
)",
                     counters.readFaults, counters.writeFaults, counters.hostToDeviceBytes,
                     counters.deviceToHostBytes, counters.deviceToDeviceBytes, counters.remoteBytes,
                     counters.launches, counters.splitLaunches, fmt::join(devices, ",\n             "));
}

}  // namespace

adsmStats stats() {
  const Session session(Session::Needs::memory);
  adsmStats counters = session->counters;
  counters.size = sizeof counters;
  if (session->machine) counters.remoteBytes = session.machine().driver().remoteBytes();
  return counters;
}

std::string statisticsPath(const std::string& pattern) {
  if (pattern.empty()) return {};
  std::string path;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const std::string_view next = std::string_view(pattern).substr(at, 2);
    if (next == "%p" || next == "%r") {
      path += std::to_string(pattern[++at] == 'p' ? os::processId() : globalRankFromEnvironment());
    } else {
      path += pattern[at];
    }
  }
  return std::filesystem::absolute(path);
}

void writeStatistics() {
  const std::string& path = startedContext()->settings.statsFile;
  if (path.empty()) return;
  std::ofstream file(path);
  file << toJson(stats()) << std::flush;
  if (!file) os::say(fmt::format("cannot write ADSM_STATS to {}: {}", path, std::strerror(errno)).c_str());
}

}  // namespace adsm::runtime
