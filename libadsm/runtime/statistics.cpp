#include "libadsm/runtime/statistics.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "libadsm/runtime/context.hpp"
#include "libadsm/runtime/local_rank.hpp"
#include "libadsm/runtime/runtime.hpp"
#include "libadsm/runtime/trace_summary.hpp"
#include "libadsm/trace/json.hpp"
#include "libadsm/trace/perfetto.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"

namespace adsm::runtime {
namespace {

using trace::jsonString;

Counters countersNow(const Session& session) {
  using enum trace::Activity;
  Counters counters = session->counters;
  counters.size = sizeof counters;
  if (session->machine) counters.remoteBytes = session.machine().driver().remoteBytes();
  counters.isModelled = session->settings.model.empty() ? 0 : 1;
  counters.nanoseconds = trace::now();
  counters.faultNanoseconds = nanosecondsIn(fault);
  counters.waitNanoseconds = nanosecondsIn(wait);
  counters.launchNanoseconds = nanosecondsIn(launch);
  counters.otherCallNanoseconds = nanosecondsIn(call);
  return counters;
}

// The members of an object.
std::string asJson(const Counters& counters, const char* clock, std::string_view separator) {
  std::string json;
  std::string_view group;
  for (const Counter& counter : counterTable) {
    const bool isTime = counter.group == std::string_view("seconds");
    if (const std::string_view before = std::exchange(group, counter.group); before != group) {
      if (!before.empty()) json += fmt::format("}},{}", separator);
      json += fmt::format(R"("{}": {{)", group);
      if (isTime) json += fmt::format(R"("clock": "{}", )", clock);
    } else {
      json += ", ";
    }
    const std::uint64_t value = counters.*counter.field;
    json += isTime ? fmt::format(R"("{}": {:.9f})", counter.name, 1e-9 * static_cast<double>(value))
                   : fmt::format(R"("{}": {})", counter.name, value);
  }
  return json + "}";
}

std::string machineAsJson(const Session& session) {
  const bool started = session->streams != nullptr;
  const std::string& model = session->settings.model;
  return fmt::format(R"({{"name": {}, "virtual": {}, "model": {}, "protocol": {}}})",
                     started ? jsonString(session.machine()[0].info().name) : "null",
                     started && session.machine().driver().isVirtual(),
                     model.empty() ? "null" : jsonString(model), jsonString(session->settings.protocol));
}

std::string allAsJson(const Session& session, const Counters& counters) {
  const char* clock = counters.isModelled != 0 ? "modelled" : "wall";
  std::vector<std::string> devices, phases;
  for (const auto& device : std::span(counters.devices, counters.deviceCount)) {
    devices.push_back(
        fmt::format(R"({{"thread_blocks": {}, "peak_bytes": {}}})", device.threadBlocks, device.peakBytes));
  }
  for (const Phases::Phase& phase : session->phases.all()) {
    phases.push_back(fmt::format("\n  {{\"name\": {},\n   {}}}", jsonString(phase.name),
                                 asJson(phase.counters, clock, "\n   ")));
  }
  return fmt::format(R"({{{},
 "devices": [{}],
 "machine": {},
 "phases": [{}],
 "measured": {{
  {}}}{}}}
)",
                     asJson(counters, clock, "\n "), fmt::join(devices, ",\n             "),
                     machineAsJson(session), fmt::join(phases, ","),
                     asJson(phases.empty() ? counters : session->phases.sum(), clock, "\n  "),
                     trace::timeline != nullptr ? traceSummaryAsJson(*session) : "");
}

bool writeFile(const char* setting, const std::string& path,
               const std::function<void(std::ostream&)>& write) {
  if (path.empty()) return false;
  std::ofstream file(path);
  if (file) write(file);
  if (file.flush()) return true;
  os::say(fmt::format("cannot write {} to {}: {}", setting, path, std::strerror(errno)).c_str());
  return false;
}

}  // namespace

adsmStats stats() {
  return countersNow(Session(Session::Needs::memory, trace::Activity::none));
}

void changePhase(const std::optional<std::string>& next) {
  if (next && next->size() > Phases::longestName) {
    throw Error(adsmErrorInvalidValue, fmt::format("the name of a phase has {} bytes, and the limit is {}",
                                                   next->size(), Phases::longestName));
  }
  {
    Session session(Session::Needs::memory);
    if (session->settings.statsFile.empty() && session->settings.traceFile.empty()) return;
  }
  // The wait is the last thing in the phase that ends, so its session must have ended too.
  {
    Session session;
    waitForFrontier(session, session->streams->ofProgram());
  }
  const Session session(Session::Needs::memory, trace::Activity::none);
  if (next) return session->phases.begin(*next, countersNow(session));
  session->phases.end(countersNow(session));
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
  const Settings& settings = startedContext()->settings;
  if (settings.statsFile.empty() && settings.traceFile.empty()) return;
  const Session session(Session::Needs::memory, trace::Activity::none);
  const Counters counters = countersNow(session);
  session->phases.end(counters);
  const std::string json = allAsJson(session, counters);
  writeFile("ADSM_STATS", settings.statsFile, [&](std::ostream& file) { file << json; });

  const char* clock = counters.isModelled != 0 ? "modelled time"
                      : session->streams && session.machine().driver().isVirtual()
                          ? "wall time on virtual GPUs"
                          : "wall time";
  const auto writeTrace = [&](std::ostream& file) {
    trace::writePerfetto(file, *trace::timeline, session->heap.ledger().sites(), clock, json);
  };
  if (writeFile("ADSM_TRACE", settings.traceFile, writeTrace)) os::say(traceSummaryAsText(*session).c_str());
}

}  // namespace adsm::runtime
