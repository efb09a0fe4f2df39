#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <system_error>

#include "apps/cli/layout.hpp"
#include "apps/cli/nvcc.hpp"
#include "apps/cli/run.hpp"
#include "libadsm/runtime/settings.hpp"

namespace adsm::cli {
namespace {

// Exit statuses of adsm's own failures; the last two are a shell's.
constexpr int failureStatus = 2;
constexpr int notExecutableStatus = 126;
constexpr int notFoundStatus = 127;

void addSettingFlags(CLI::App& command, std::map<std::string, std::string>& given) {
  for (const runtime::Setting& setting : runtime::settingTable()) {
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
  bool replacesMalloc = false;
  for (CLI::App* command : {run, explain})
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
  if (explain->parsed()) {
    flags.emplace("ADSM_EXPLAIN", "-");
    run = explain;
  }
  exportSettings(flags);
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
  if (replacesMalloc) preloadMalloc(layout);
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
