#include "apps/compare/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <list>

#include "apps/cli/probes.hpp"
#include "apps/cli/progress.hpp"
#include "apps/compare/reports.hpp"
#include "apps/compare/results.hpp"
#include "os/private_folder.hpp"

namespace adsm::compare {
namespace {

enum class Purpose : std::uint8_t { warmUp, measure, trace };

struct Step {
  Series* series;
  Purpose purpose;
};

// A warm-up fills the kernel caches, and each configuration may need kernels of its own. Compiling takes no
// modelled time, so there one is enough: it shows which numbers of the output change by themselves.
// Repeats go in rounds, so that a drift in the machine's speed reaches all configurations alike.
std::vector<Step> scheduleOf(std::vector<Series>& matrix, const Options& options) {
  std::vector<Step> steps;
  for (int round = 0; round < options.repeats; ++round) {
    for (Series& series : matrix) {
      const int warmUps = options.warmUps.value_or(steps.empty() || chosenModel().empty() ? 1 : 0);
      steps.insert(steps.end(), round == 0 ? warmUps : 0, {&series, Purpose::warmUp});
      steps.push_back({&series, Purpose::measure});
    }
  }
  return steps;
}

// As in the report's figures: the most devices, and else the sizes that are the defaults or come first.
std::tuple<std::size_t, bool, bool> claimToTrace(const Series& series) {
  std::vector<std::string> warnings;
  const json::array* devices = lookUp(series.runs[0].counters, "/devices").if_array();
  return {devices != nullptr ? devices->size() : 0,
          series.configuration.blockSize == runtime::parseSettings({}, warnings).blockSize,
          series.configuration.rollingSize == 0U};
}

class Experiment {
 public:
  Experiment(const Options& options, const os::Command& program, os::Supervisor& supervisor)
      : options_(options), program_(program), supervisor_(supervisor) {
    for (const Configuration& configuration : matrixOf(options, supervisor))
      matrix_.push_back({configuration});
  }

  json::value run() {
    const std::vector<Step> steps = scheduleOf(matrix_, options_);
    std::map<std::string, Series*> traced;
    if (!options_.htmlFile.empty()) {
      for (const Series& series : matrix_) traced[series.configuration.protocol] = nullptr;
    }
    total_ = steps.size() + traced.size();
    for (const Step& step : steps) take(step);

    for (Series& series : matrix_) {
      if (traced.empty() || series.failure || series.runs.empty() || series.runs[0].counters.is_null())
        continue;
      Series*& chosen = traced[series.configuration.protocol];
      if (chosen == nullptr || claimToTrace(series) > claimToTrace(*chosen)) chosen = &series;
    }
    for (const auto& [protocol, series] : traced) {
      if (series != nullptr) take({series, Purpose::trace});
    }
    progress_.clear();
    return documentOf(matrix_, options_, program_, supervisor_.interruption() != 0);
  }

 private:
  void take(const Step& step) {
    Series& series = *step.series;
    const std::size_t done = done_++;
    if (series.failure || supervisor_.interruption() != 0) return;
    const Configuration& configuration = series.configuration;
    std::map<std::string, std::string> variables = configuration.variables();
    variables["ADSM_STATS"] = counterFiles(scratch_.path());
    if (step.purpose == Purpose::trace) variables["ADSM_TRACE"] = "/dev/null";

    constexpr const char* purposes[] = {" (warm-up)", "", " (traced)"};
    const std::string doing =
        printable(fmt::format("{}, {}, {}{}", configuration.protocol, configuration.devices,
                              sizeText(configuration.blockSize), purposes[static_cast<int>(step.purpose)]));
    const auto showProgress = [&] {
      if (!options_.showsOutput) progress_.show(done, total_, doing);
    };
    const auto echo = [&](std::string_view text) {
      if (options_.showsOutput) std::fwrite(text.data(), 1, text.size(), stderr);
    };
    showProgress();
    echo("== " + doing + "\n");

    Recorder recorder(options_.ignoredLines);
    os::Outcome outcome =
        supervisor_.run({.body = [&]() -> int {
                           for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
                           os::replaceProcess(program_);
                         },
                         .timeoutSeconds = options_.timeoutSeconds,
                         .readsInput = true,
                         .onOutput = [&](std::string_view text) { recorder.add(text), echo(text); },
                         .onErrors = echo,
                         .onTick = showProgress});
    json::value counters = collectCounters(scratch_.path(), outcome.seconds);
    if (outcome.kind == os::Outcome::Kind::interrupted) return;
    if (!outcome.succeeded()) {
      series.failure = std::move(outcome);
    } else if (step.purpose == Purpose::trace) {
      series.traced = std::move(counters);
    } else {
      Transcript output = recorder.finish();
      ++series.outputCount;
      if (std::ranges::count(series.outputs, output) == 0) series.outputs.push_back(std::move(output));
      if (step.purpose == Purpose::measure) series.runs.push_back({outcome.seconds, std::move(counters)});
    }
  }

  const Options& options_;
  const os::Command& program_;
  os::Supervisor& supervisor_;
  os::ScratchFolder scratch_{os::temporaryFolder()};
  std::vector<Series> matrix_;
  cli::Progress progress_;
  std::size_t done_ = 0, total_ = 0;
};

struct Report {
  using Form = std::string (*)(const json::value&);
  Report(const std::string& name, Form chosen) : file(name), form(chosen) {}

  ReportFile file;
  Form form;
};

std::list<Report> openReports(const Options& options) {
  if (!options.htmlFile.empty() && !canMakeHtml()) {
    throw std::runtime_error(
        "this adsm was built without Chart.js, which --html needs; install libjs-chart.js "
        "and build it again");
  }
  std::list<Report> reports;
  const auto open = [&](const std::string& name, Report::Form form) {
    if (name.empty()) return;
    const Report& added = reports.emplace_back(name, form);
    for (const Report& other : reports) {
      if (&other != &added && other.file.isSameAs(added.file))
        throw std::runtime_error("two reports cannot both go to " + name);
    }
  };
  open(options.csvFile, csvOf);
  open(options.jsonFile, [](const json::value& document) { return json::serialize(document) + "\n"; });
  open(options.htmlFile, htmlOf);
  return reports;
}

}  // namespace

int compare(const Options& options, const cli::Layout& layout, const os::Command& program) {
  if (os::findPrograms(program[0]).empty()) {
    std::error_code ignored;
    const bool isThere =
        program[0].find('/') != std::string::npos && std::filesystem::exists(program[0], ignored);
    throw std::system_error(isThere ? EACCES : ENOENT, std::generic_category(), "cannot run " + program[0]);
  }
  const Recorder checksPatterns(options.ignoredLines);
  std::list<Report> reports = openReports(options);
  os::Supervisor supervisor;
  if (!chosenModel().empty()) cli::requireModel(supervisor, layout, chosenModel());
  const json::value document = Experiment(options, program, supervisor).run();

  const bool isOutputTaken = std::ranges::any_of(reports, &ReportFile::isStandardOutput, &Report::file);
  std::fputs(tableOf(document).c_str(), isOutputTaken ? stderr : stdout);
  std::fflush(stdout);
  int status = std::ranges::all_of(document.at("results").as_array(),
                                   [](const json::value& row) {
                                     return row.at("status") == "ok" || row.at("status") == "output varies";
                                   })
                   ? 0
                   : 1;
  for (Report& report : reports) {
    try {
      report.file.write(report.form(document));
    } catch (const std::runtime_error& failure) {
      std::fprintf(stderr, "adsm: %s\n", failure.what());
      status = 2;
    }
  }
  return supervisor.interruption() != 0 ? 128 + supervisor.interruption() : status;
}

}  // namespace adsm::compare
