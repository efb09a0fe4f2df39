#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <CLI/Validators.hpp>
#include <system_error>

#include "apps/check-protocol/check.hpp"
#include "apps/cli/layout.hpp"
#include "apps/cli/nvcc.hpp"
#include "apps/cli/run.hpp"
#include "apps/compare/compare.hpp"
#include "libadsm/runtime/settings.hpp"

namespace adsm::cli {
namespace {

// Exit statuses of adsm's own failures; the last two are a shell's.
constexpr int failureStatus = 2;
constexpr int notExecutableStatus = 126;
constexpr int notFoundStatus = 127;

// But for those flags that the command has already, in a meaning of its own.
void addSettingFlags(CLI::App& command, std::map<std::string, std::string>& given) {
  for (const runtime::Setting& setting : runtime::settingTable()) {
    if (command.get_option_no_throw(std::string(setting.flag)) != nullptr) continue;
    const std::string variable(setting.variable);
    if (!setting.flagMeans.empty()) {
      command.add_flag_callback(
          std::string(setting.flag), [&given, &setting, variable] { given[variable] = setting.flagMeans; },
          fmt::format("{} ({}={})", setting.meaning, variable, setting.flagMeans));
      continue;
    }
    command
        .add_option_function<std::string>(
            std::string(setting.flag),
            [&given, variable](const std::string& value) { given[variable] = value; },
            fmt::format("{} ({})\n{}", setting.meaning, variable, setting.values))
        ->option_text(setting.defaultValue.empty() ? "VALUE" : fmt::format("[{}]", setting.defaultValue))
        ->take_last();
  }
}

// CLI::Range lets "nan" through.
const CLI::Validator isFinite(
    [](const std::string& text) {
      return std::isfinite(std::strtod(text.c_str(), nullptr)) ? "" : "not a number";
    },
    "");

const CLI::Validator isNamed([](const std::string& text) { return text.empty() ? "the name is empty" : ""; },
                             "");

void addFileOption(CLI::App& command, const char* flag, std::string& file, const char* meaning) {
  command.add_option(flag, file, meaning)->check(isNamed)->option_text("FILE");
}

CLI::App* addCompare(CLI::App& app, compare::Options& options, std::map<std::string, std::string>& flags) {
  CLI::App* command = app.add_subcommand(
      "compare", "Run a program under several protocols and settings, and compare the runs");
  command->option_defaults()->take_last();
  const auto addList = [&](const char* names, std::vector<std::string>& values, const char* meaning) {
    return command->add_option(names, values, meaning)
        ->take_all()
        ->allow_extra_args(false)
        ->option_text("A,B,...");
  };
  addList("--protocols,--protocol", options.protocols,
          "Protocols, or paths of plug-ins; all four by default");
  addList("--block-sizes,--block-size", options.blockSizes, "Sizes of a page block, such as 4K,256K,2M");
  addList("--rolling-sizes,--rolling-size", options.rollingSizes,
          "Counts of blocks or auto, for rolling and plug-ins");
  addList("--devices", options.devices,
          "Counts of devices, or values of ADSM_DEVICES:\n1,2,4 or virtual:1,2,4 or cuda:0,cuda:0,1");
  command->add_option("--repeat", options.repeats, "Measured runs of each configuration")
      ->check(CLI::Range(1, 100'000))
      ->option_text("[3]");
  command->add_option("--warmup", options.warmUps, "Runs before those, in which kernels are compiled")
      ->check(CLI::Range(0, 1000))
      ->option_text("[1]");
  command->add_option("--timeout", options.timeoutSeconds, "Seconds after which a run is stopped; 0 is never")
      ->check(CLI::Range(0.0, 1e9) & isFinite)
      ->option_text("[600]");
  addList("--ignore", options.ignoredLines, "Leave the lines that match out when outputs are compared")
      ->option_text("REGEX");
  command->add_flag("--show-output", options.showsOutput, "Pass what the runs print on to stderr");
  addFileOption(*command, "--csv", options.csvFile, "Write the table as CSV; - is stdout");
  addFileOption(*command, "--json", options.jsonFile, "Write all results as JSON");
  addFileOption(*command, "--html", options.htmlFile, "Write a report with figures");
  addSettingFlags(*command->prefix_command(), flags);
  command->remove_option(command->get_option("--stats"));  // it gathers the counters itself
  return command;
}

CLI::App* addCheckProtocol(CLI::App& app, check::Options& options) {
  CLI::App* command = app.add_subcommand(
      "check-protocol", "Run random programs under a plug-in, and print the shortest that fails");
  command->add_option("PROTOCOL", options.protocol, "The path of a plug-in, or a protocol's name")
      ->required();
  command->add_option("--programs", options.programs, "How many to run")
      ->check(CLI::Range(1, 1'000'000'000))
      ->option_text("[60]");
  command->add_option("--seed", options.seed, "The first one's seed; the others follow")
      ->check(CLI::Range(0LL, 1LL << 48))
      ->option_text("[1]");
  command->add_option("--timeout", options.timeoutSeconds, "Seconds after which a step counts as hung")
      ->check(CLI::Range(0.1, 1e9) & isFinite)
      ->option_text("[15]");
  addFileOption(*command, "--save", options.saveFile, "Write the shortest failing program");
  addFileOption(*command, "--replay", options.replayFile, "Run that program, and no other");
  return command;
}

int dispatch(std::vector<std::string> arguments) {
  const Layout layout = Layout::find();
  // Everything after `nvcc` is nvcc's, even --help.
  if (!arguments.empty() && arguments[0] == "nvcc") {
    os::replaceProcess(nvccCommand(layout, std::span(arguments).subspan(1)));
  }
  if (!arguments.empty() && arguments[0] == "map") {
    arguments[0] = layout.program("map");
    if (!std::filesystem::exists(arguments[0])) {
      throw std::runtime_error(
          "this adsm was built without `adsm map`; install libclang and isl, and configure with "
          "-Dmap=enabled");
    }
    os::replaceProcess(arguments);
  }

  CLI::App app("adsm: one pointer per array and one big GPU", "adsm");
  app.set_version_flag("--version", "adsm " ADSM_VERSION);
  app.require_subcommand(0, 1);
  app.add_subcommand("nvcc", "nvcc with the same arguments, PTX kept and libadsm in place of cudart");
  app.add_subcommand("map", "cc with the same arguments, and C's loop nests mapped to the GPUs");
  CLI::App* run =
      app.add_subcommand("run", "Run a program on adsm: adsm run [OPTIONS] -- PROGRAM [ARGUMENT...]");
  CLI::App* explain = app.add_subcommand(
      "explain", "As run, and tell of each kernel's footprints, and why it is split or not");
  CLI::App* doctor = app.add_subcommand("doctor", "Show the machine as adsm sees it, and run a self-test");
  std::map<std::string, std::string> flags;
  addSettingFlags(*run->prefix_command(), flags);
  addSettingFlags(*explain->prefix_command(), flags);
  addSettingFlags(*doctor, flags);
  std::string profile;
  const CLI::Option* measures = doctor
                                    ->add_option("--measure-profile", profile,
                                                 "Measure the GPUs instead, and write a profile for --model")
                                    ->type_name("FILE");
  compare::Options comparison;
  CLI::App* compare = addCompare(app, comparison, flags);
  check::Options checking;
  CLI::App* checkProtocol = addCheckProtocol(app, checking);
  bool replacesMalloc = false;
  for (CLI::App* command : {run, explain, compare})
    command->add_flag("--malloc", replacesMalloc,
                      "Replace malloc and new, so that kernels can use any heap pointer");

  const auto separator = std::ranges::find(arguments, "--");
  try {
    app.parse(std::vector<std::string>(std::make_reverse_iterator(separator), arguments.rend()));
  } catch (const CLI::ParseError& failure) {
    return app.exit(failure) == 0 ? 0 : failureStatus;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return failureStatus;
  }
  if (checkProtocol->parsed()) return check::checkProtocol(checking, layout.program("check-protocol"));
  if (explain->parsed()) {
    flags.emplace("ADSM_EXPLAIN", "-");
    run = explain;
  }
  if (compare->parsed()) run = compare;
  exportSettings(flags);
  if (measures->count() != 0) os::replaceProcess({layout.program("doctor"), profile});
  if (doctor->parsed()) os::replaceProcess({layout.program("doctor")});

  // Without `--` the program starts at the first word that is no option; a later `--` is then its own.
  os::Command program = run->remaining();
  if (!program.empty() && program[0].starts_with('-')) {
    throw std::runtime_error(program[0] + " is not an option; `adsm " + run->get_name() +
                             " --help` lists them");
  }
  if (separator != arguments.end())
    program.insert(program.end(), separator + (program.empty() ? 1 : 0), arguments.end());
  if (program.empty())
    throw std::runtime_error("no program to run; usage: adsm " + run->get_name() +
                             " [OPTIONS] -- PROGRAM...");
  takeOverCudart(layout, program[0]);
  takeOverOpencl(layout);
  if (replacesMalloc) preloadMalloc(layout);
  if (compare->parsed()) return compare::compare(comparison, layout, program);
  os::replaceProcess(program);
}

}  // namespace
}  // namespace adsm::cli

int main(int argc, char** argv) {
  using namespace adsm::cli;
  try {
    return dispatch({argv + 1, argv + argc});
  } catch (const std::system_error& failure) {
    std::fprintf(stderr, "adsm: %s\n", failure.what());
    return failure.code() == std::errc::no_such_file_or_directory ? notFoundStatus : notExecutableStatus;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "adsm: %s\n", failure.what());
    return failureStatus;
  }
}
