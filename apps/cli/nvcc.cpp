// nvcc's options are many, and come from response files and variables too. So they are not parsed here: a dry
// run shows what nvcc would do, and options are added to make up what is missing.
#include "apps/cli/nvcc.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string_view>

namespace adsm::cli {
namespace {

// Set while a candidate is asked for its version. A script named nvcc that calls `adsm nvcc` fails that
// question, so it is passed over and not called for ever.
constexpr const char* probeVariable = "_ADSM_LOOKING_FOR_NVCC";

bool isCuda13(const std::filesystem::path& nvcc) {
  const std::string version =
      os::outputOf({"/usr/bin/env", std::string(probeVariable) + "=1", nvcc, "--version"}).value_or("");
  return version.find("release 13.") != std::string::npos;
}

bool isCudartFile(const std::string& word) {
  const std::string name = std::filesystem::path(word).filename();
  return name == "libcudart_static.a" || name == "libcudart.so" || name.starts_with("libcudart.so.");
}

// What matters in the commands that a dry run prints.
struct Steps {
  std::set<std::string> compiled;  // the targets for which PTX is made, such as "90a"
  std::set<std::string> embedded;  // those whose PTX goes into the output
  bool embedsCode = false;
  bool compilesHost = false, choosesDebugLevel = false;
  bool linksLibraries = false;  // the host linker runs, for a program or a shared library
  std::string cudartFile;       // NVIDIA's runtime, if the linker gets it by path
};

Steps readSteps(const std::string& dryRun) {
  constexpr std::string_view virtualTarget = "compute_";
  constexpr std::string_view image = "--image3=kind=";
  constexpr std::string_view ptxImage = "--image3=kind=ptx,sm=";
  Steps steps;
  std::istringstream lines(dryRun);
  for (std::string line; std::getline(lines, line);) {
    std::erase(line, '"');
    const bool links = line.find("-Wl,--start-group") != std::string::npos;
    steps.linksLibraries |= links && line.find(" -r ") == std::string::npos;
    std::istringstream words(line);
    for (std::string previous, word; words >> word; previous = word) {
      if (previous == "-arch" && word.starts_with(virtualTarget)) {
        steps.compiled.insert(word.substr(virtualTarget.size()));
      }
      steps.compilesHost |= word == "-c";
      steps.choosesDebugLevel |= word.starts_with("-g") && !word.starts_with("-gen");
      steps.embedsCode |= word.starts_with(image);
      if (word.starts_with(ptxImage)) {
        steps.embedded.insert(
            word.substr(ptxImage.size(), word.find(',', ptxImage.size()) - ptxImage.size()));
      }
      if (links && isCudartFile(word)) steps.cudartFile = word;
    }
  }
  return steps;
}

}  // namespace

std::filesystem::path findNvcc() {
  if (std::getenv(probeVariable) != nullptr) throw std::runtime_error("this is adsm, not NVIDIA's nvcc");
  std::vector<std::filesystem::path> candidates = os::findPrograms("nvcc");
  if (const char* home = std::getenv("CUDA_HOME"))
    candidates.push_back(std::filesystem::path(home) / "bin/nvcc");
  candidates.emplace_back(ADSM_BUILD_NVCC);
  candidates.emplace_back("/usr/local/cuda/bin/nvcc");
  const auto found = std::ranges::find_if(candidates, isCuda13);
  if (found == candidates.end()) {
    throw std::runtime_error(
        "found no nvcc of CUDA 13 on PATH, under CUDA_HOME or in /usr/local/cuda; install the CUDA 13 "
        "toolkit, "
        "or conda-forge's packages `cuda-nvcc cuda-version=13.0`");
  }
  return *found;
}

os::Command nvccCommand(const Layout& layout, std::span<const std::string> arguments) {
  const bool nvccIsGiven = arguments.size() >= 2 && arguments[0] == "--adsm-nvcc";
  const std::string nvcc = nvccIsGiven ? arguments[1] : findNvcc().string();
  if (nvccIsGiven) arguments = arguments.subspan(2);

  // With the aliases first on the search path, whichever cudart nvcc or the user asks for is libadsm. That
  // keeps nvcc's own device link, which `-cudart none` would turn off.
  os::Command command = {nvcc, "-L" + layout.linkerAliases.string(), "-L" + layout.library.string(),
                         "-I" + layout.headers.string()};
  std::ranges::remove_copy_if(arguments, std::back_inserter(command), isCudartFile);
  // nvlink is given the user's libraries too, and would warn about an archive that is a linker script.
  std::ranges::replace(command, "-lcudart_static", "-lcudart");

  os::Command dryRun = command;
  dryRun.insert(dryRun.begin() + 1, "--dryrun");
  // If the dry run fails, so will the real one, with nvcc's own message.
  const Steps steps = readSteps(os::outputOf(dryRun).value_or(""));
  if (!steps.cudartFile.empty()) {
    throw std::runtime_error(steps.cudartFile +
                             " would be linked in place of libadsm; remove it, or write -lcudart instead");
  }

  std::vector<std::string> added;
  for (const std::string& target : steps.compiled) {
    if (steps.embedsCode && !steps.embedded.contains(target)) {
      added.push_back(
          std::string("-gencode=arch=compute_").append(target).append(",code=compute_").append(target));
    }
  }
  // Line numbers, for the trace to name the line of each allocation. The code stays the same.
  if (steps.compilesHost && !steps.choosesDebugLevel) added.emplace_back("-Xcompiler=-g1");
  if (steps.linksLibraries)
    added.insert(added.end(), {"-Xlinker=-ladsm", "-Xlinker=-rpath=\"" + layout.library.string() + "\""});
  command.insert(command.begin() + 1, added.begin(), added.end());
  return command;
}

}  // namespace adsm::cli
