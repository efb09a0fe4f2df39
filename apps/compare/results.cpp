#include "apps/compare/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "libadsm/runtime/plug_in.hpp"
#include "os/process.hpp"

namespace adsm::compare {
namespace {

// Numbers that change between runs of one configuration, such as times. One that does so in a single
// configuration, and stays put in the others, is more likely a wrong result.
std::set<Place> varyingNumbers(const std::vector<const Series*>& members) {
  const bool hasOneWitness =
      std::ranges::count_if(members, [](const Series* member) { return member->outputCount > 1; }) == 1;
  std::set<Place> seen, varying;
  for (const Series* member : members) {
    std::set<Place> own;
    for (const Transcript& output : member->outputs) own.merge(differingNumbers(output, member->outputs[0]));
    for (const Place& place : own) {
      if (!seen.insert(place).second || hasOneWitness) varying.insert(place);
    }
  }
  return varying;
}

// Judges outputs. Plug-ins are the suspects, so they have a say only if nothing else has run.
class Jury {
 public:
  explicit Jury(const std::vector<Series>& matrix) {
    std::vector<const Series*> members;
    for (const bool plugIns : {false, true}) {
      if (!members.empty()) break;
      for (const Series& series : matrix) {
        if (!series.outputs.empty() && runtime::isPlugIn(series.configuration.protocol) == plugIns)
          members.push_back(&series);
      }
    }
    varying_ = varyingNumbers(members);

    std::vector<std::pair<const Transcript*, int>> votes;
    for (const Series* member : members) {
      const auto same = std::ranges::find_if(votes, [&](const auto& vote) {
        return firstDifference(member->outputs[0], *vote.first, varying_).empty();
      });
      (same != votes.end() ? *same : votes.emplace_back(member->outputs.data(), 0)).second += 1;
    }
    if (!votes.empty())
      reference_ = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
  }

  // The status, and the detail.
  std::pair<const char*, std::string> verdict(const Series& series) const {
    if (series.failure) {
      const std::string& errors = series.failure->errors;
      const std::string_view ended = std::string_view(errors).substr(0, errors.find_last_not_of(" \r\n") + 1);
      const std::string_view lastLine = ended.substr(ended.rfind('\n') + 1).substr(0, 400);
      if (series.failure->kind == os::Outcome::Kind::timedOut)
        return {"timed out", series.failure->describe()};
      return {"failed",
              fmt::format("{}{}{}", series.failure->describe(), lastLine.empty() ? "" : ": ", lastLine)};
    }
    for (const bool excuses : {true, false}) {
      for (const Transcript& output : series.outputs) {
        std::string difference = firstDifference(output, *reference_, excuses ? varying_ : std::set<Place>{});
        if (!difference.empty())
          return {excuses ? "different output" : "output varies", std::move(difference)};
      }
    }
    return {"ok", ""};
  }

 private:
  std::set<Place> varying_;
  const Transcript* reference_ = nullptr;
};

double secondsOf(const Run& run) {
  return run.counters.is_null() ? run.wallSeconds : numberAt(run.counters, "/measured/seconds/total");
}

std::string timingOf(const json::value& counters) {
  if (counters.is_null()) return "wall time of the whole process";
  if (textAt(counters, "/seconds/clock") == "modelled")
    return fmt::format("modelled time ({})", textAt(counters, "/machine/model"));
  if (lookUp(counters, "/machine/virtual") == true) return "wall time on virtual GPUs";
  const std::string name = textAt(counters, "/machine/name");
  return name.empty() ? "wall time" : "wall time on " + name;
}

json::object spreadOf(const std::vector<Run>& runs) {
  std::vector<double> times(runs.size());
  std::ranges::transform(runs, times.begin(), secondsOf);
  const json::array samples(times.begin(), times.end());
  std::ranges::sort(times);
  const double mean = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
  double squares = 0;
  for (const double time : times) squares += (time - mean) * (time - mean);
  return {{"median", std::midpoint(times[(times.size() - 1) / 2], times[times.size() / 2])},
          {"min", times.front()},
          {"max", times.back()},
          {"deviation", std::sqrt(squares / static_cast<double>(std::max<std::size_t>(times.size() - 1, 1)))},
          {"samples", samples}};
}

json::value meanTimes(json::value one, const json::value& other) {
  for (auto& time : one.as_object()) {
    if (time.value().is_number())
      time.value() = std::midpoint(time.value().to_number<double>(),
                                   numberAt(other, fmt::format("/{}", std::string_view(time.key()))));
  }
  return one;
}

// All come from the run of median time, so that the parts add up. Of two such, the times are averaged.
void addMeasurements(json::object& row, const std::vector<Run>& runs) {
  std::vector<const Run*> order(runs.size());
  std::ranges::transform(runs, order.begin(), [](const Run& run) { return &run; });
  std::ranges::sort(order, {}, [](const Run* run) { return secondsOf(*run); });
  const Run& middle = *order[(order.size() - 1) / 2];
  const json::value& counters = middle.counters;
  row["clock"] = textAt(counters, "/seconds/clock") == "modelled" ? "modelled" : "wall";
  row["timing"] = timingOf(counters);
  row["time"] = spreadOf(runs);
  row["wall_seconds"] = middle.wallSeconds;
  if (counters.is_null()) return;

  for (const char* key : {"bytes", "copies", "faults", "launches", "seconds"})
    row[key] = lookUp(counters, fmt::format("/measured/{}", key));
  if (const json::value& other = lookUp(order[order.size() / 2]->counters, "/measured/seconds");
      other.is_object())
    row["seconds"] = meanTimes(row["seconds"], other);
  row["stalled"] = numberAt(row["seconds"], "/faults") + numberAt(row["seconds"], "/waits");
  for (const char* key : {"phases", "machine", "processes"})
    row[key] = lookUp(counters, fmt::format("/{}", key));
  if (const json::array* devices = lookUp(counters, "/devices").if_array())
    row["device_count"] = devices->size();
}

json::object rowOf(const Series& series, const Jury& jury) {
  const Configuration& configuration = series.configuration;
  const auto [status, detail] = jury.verdict(series);
  json::object row{{"protocol", validText(configuration.protocol)},
                   {"devices", configuration.devices},
                   {"block_size", configuration.blockSize},
                   {"rolling_size", nullptr},
                   {"status", status},
                   {"detail", validText(detail)},
                   {"runs", series.runs.size()},
                   {"time", nullptr},
                   {"ratio", nullptr}};
  if (configuration.rollingSize == 0U) row["rolling_size"] = "auto";
  if (configuration.rollingSize > 0U) row["rolling_size"] = *configuration.rollingSize;
  if (series.failure) {
    row["errors"] = validText(series.failure->errors);
    return row;
  }
  addMeasurements(row, series.runs);
  if (!series.traced.is_null()) {
    json::object& trace = row["trace"].emplace_object();
    for (const char* key : {"seconds", "kernels", "causes", "allocations"})
      trace[key] = lookUp(series.traced, fmt::format("/{}", key));
  }
  return row;
}

// Times of different kinds are not compared. A run with the wrong output is the best only among its like.
void addRatios(json::array& rows) {
  std::map<std::string, std::pair<bool, double>> best;
  for (const json::value& row : rows) {
    const std::pair entry(textAt(row, "/status") == "different output", numberAt(row, "/time/median"));
    if (entry.second <= 0) continue;
    auto& known = best.try_emplace(textAt(row, "/timing"), entry).first->second;
    known = std::min(known, entry);
  }
  for (json::value& row : rows) {
    if (const double time = numberAt(row, "/time/median"); time > 0)
      row.at("ratio") = time / best.at(textAt(row, "/timing")).second;
  }
}

json::array notesOn(const json::array& rows, std::size_t planned, bool wasInterrupted) {
  json::array notes;
  const auto noteIf = [&](auto&& holds, std::string_view note) {
    if (std::ranges::any_of(rows, holds)) notes.emplace_back(note);
  };
  const auto hasStatus = [](const char* status) {
    return [status](const json::value& row) { return textAt(row, "/status") == status; };
  };
  if (wasInterrupted)
    notes.emplace_back(
        fmt::format("Interrupted: {} of {} configurations have results.", rows.size(), planned));
  noteIf(
      [](const json::value& row) {
        return lookUp(row, "/machine/virtual") == true && textAt(row, "/clock") == "wall";
      },
      "Virtual GPUs run on the CPU, so their wall time is not a GPU's. --model gives a modelled machine's.");
  noteIf([](const json::value& row) { return !row.at("time").is_null() && lookUp(row, "/bytes").is_null(); },
         "Where counters are missing, the program did not use adsm, or ended without exit().");
  noteIf([](const json::value& row) { return !lookUp(row, "/phases/0").is_null(); },
         "The program names phases, so what it does outside them is left out.");
  noteIf(
      [](const json::value& row) {
        const std::string asked = textAt(row, "/protocol"), used = textAt(row, "/machine/protocol");
        return !runtime::isPlugIn(asked) && !used.empty() && used != asked;
      },
      "The program chose its own protocol, so it did not always run under the one in the table.");
  noteIf(hasStatus("output varies"),
         "Output varies: the only numbers that differ also change between runs of one configuration, as "
         "times do.");
  noteIf(hasStatus("different output"), "--ignore REGEX leaves lines of output out of the comparison.");
  noteIf(hasStatus("timed out"), "--timeout SECONDS allows a run more time.");
  return notes;
}

}  // namespace

json::value documentOf(const std::vector<Series>& matrix, const Options& options, const os::Command& program,
                       bool wasInterrupted) {
  const Jury jury(matrix);
  json::array rows, command;
  for (const Series& series : matrix) {
    if (series.failure || !series.runs.empty()) rows.push_back(rowOf(series, jury));
  }
  addRatios(rows);
  for (const std::string& word : program) command.emplace_back(validText(word));
  json::object settings;
  const std::map<std::string, std::string> varied = matrix.front().configuration.variables();
  for (const auto& [name, value] : os::environmentStartingWith("ADSM_")) {
    if (!varied.contains(name) && name != "ADSM_STATS") settings[validText(name)] = validText(value);
  }
  json::array notes = notesOn(rows, matrix.size(), wasInterrupted);
  return json::object{{"version", ADSM_VERSION},         {"command", std::move(command)},
                      {"settings", std::move(settings)}, {"repeat", options.repeats},
                      {"interrupted", wasInterrupted},   {"notes", std::move(notes)},
                      {"results", std::move(rows)}};
}

}  // namespace adsm::compare
