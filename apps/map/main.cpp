// `adsm map`. The user's command runs first as it is, so that its diagnostics, dependency files and exit
// status are cc's own. If a file has regions, the command then runs again, quietly, on the file with their
// calls in it.
#include <fmt/core.h>

#include <cstdio>
#include <system_error>

#include "apps/cli/layout.hpp"
#include "apps/cli/nvcc.hpp"
#include "apps/map/command_line.hpp"
#include "apps/map/reader.hpp"
#include "os/disk_cache.hpp"
#include "os/private_folder.hpp"

namespace adsm::map {
namespace {

namespace fs = std::filesystem;

constexpr int failureStatus = 2;

constexpr const char* usage = R"(usage: adsm map [OPTION...] [cc's arguments]

Takes the place of cc, and maps the loop nests of C files to the GPUs.

  --report          tell each nest's mapping, or why it has none, on stderr
  --keep DIR        leave each file's kernels in DIR/NAME.cu, and their launches in DIR/NAME.host.c
  --budget SECONDS  the processor time that one nest may take to map [3]
  --cc PROGRAM      the C compiler [cc]

cc's own options say what may change in floating-point results:

  -ffp-contract=fast  a multiplication and an addition may be fused
  -fassociative-math  sums, products, minima and maxima may be reordered
  -ffast-math         both
)";

// The program is right without its kernels too, so a failure here must not stop the build.
bool runOrWarn(const os::Command& command, const std::string& what) {
  const os::Completion completion = os::runToCompletion(command);
  if (!completion.succeeded)
    fmt::print(stderr, "adsm: warning: {}, so its loops stay on the CPU:\n{}", what, completion.output);
  return completion.succeeded;
}

class Build {
 public:
  explicit Build(const CommandLine& line) : line_(line), scratch_(fs::temp_directory_path()) {}

  int run() {
    for (const CommandLine::Argument& argument : line_.arguments) {
      if (argument.role == CommandLine::Argument::Role::cSource) mapFile(argument);
    }
    os::Command original = withLibraries(line_.original(), false);
    if (hasMarks_) original.emplace_back("-Wno-unknown-pragmas");
    if (const int status = os::runInForeground(original); status != 0) return status;
    // Only a program with regions, perhaps in its object files, gets adsm's heap.
    const bool needsHeap = line_.links() && !line_.has("-shared") && line_.replacesMalloc &&
                           (!replacements_.empty() ||
                            (fs::is_regular_file(line_.output()) &&
                             os::contentsOf(line_.output()).find("adsmMapNextPass") != std::string::npos));
    if ((needsHeap || !replacements_.empty()) &&
        !runOrWarn(withLibraries(line_.rebuild(replacements_), needsHeap),
                   "the mapped program does not build")) {
      return os::runInForeground(withLibraries(line_.rebuild({}), false));
    }
    if (line_.reports) std::fputs(report_.c_str(), stderr);
    return 0;
  }

 private:
  os::Command withLibraries(os::Command command, bool withHeap) const {
    if (!line_.links()) return command;
    const auto toLinker = [&](std::initializer_list<std::string> words) {
      for (const std::string& word : words) command.insert(command.end(), {"-Xlinker", word});
    };
    toLinker({"--push-state", "-Bdynamic"});
    if (withHeap)
      toLinker({"--no-as-needed", layout_.malloc / "libadsm-malloc.so", "-rpath", layout_.malloc});
    toLinker({"--as-needed", layout_.library / "libadsm.so", "-rpath", layout_.library, "--pop-state"});
    return command;
  }

  void mapFile(const CommandLine::Argument& source) {
    const fs::path file = source.words[0], folder = scratch_.path() / std::to_string(files_++);
    // The same stem, since cc names its output after it.
    const fs::path preprocessed = folder / file.stem() += ".i", cuda = folder / "kernels.cu",
                   ptx = folder / "kernels.ptx";
    fs::create_directory(folder);
    // If this fails, so will the user's command, with cc's own message.
    if (!os::runToCompletion(line_.preprocess(source, preprocessed)).succeeded) return;
    Unit unit;
    try {
      unit = readUnit(os::contentsOf(preprocessed), line_.languageFlags());
    } catch (const Refusal& refusal) {
      report_ += fmt::format("{}: not mapped: {}\n", file.string(), refusal.reason);
    }
    hasMarks_ = hasMarks_ || unit.text.find("\n#pragma scop") != std::string::npos;
    unit.readsErrno = unit.readsErrno && line_.mathSetsErrno;
    const MappedUnit mapped = mapUnit(unit, line_.options);
    if (!mapped.regions.empty()) {
      if (!line_.keptIn.empty()) keep(file, mapped);
      os::writeFile(cuda, mapped.cuda);
      if (nvcc_.empty()) nvcc_ = cli::findNvcc();
      // Flags for the user's own CUDA, such as --use_fast_math, would change results.
      const os::Command command = {"/usr/bin/env",
                                   "-u",
                                   "NVCC_PREPEND_FLAGS",
                                   "-u",
                                   "NVCC_APPEND_FLAGS",
                                   nvcc_,
                                   "-ptx",
                                   "-w",
                                   line_.fusesMultiplyAdd ? "-fmad=true" : "-fmad=false",
                                   cuda,
                                   "-o",
                                   ptx};
      if (!runOrWarn(command, "nvcc cannot compile the kernels of " + file.string())) return;
      os::writeFile(preprocessed, rewrite(unit, mapped, file, os::contentsOf(ptx)));
      replacements_[&source] = preprocessed;
    }
    report_ += mapped.report;
  }

  void keep(const fs::path& file, const MappedUnit& mapped) {
    std::string stem = file.stem();
    for (int number = 2; !kept_.insert(stem).second; ++number)
      stem = fmt::format("{}-{}", file.stem().string(), number);
    std::error_code error;
    fs::create_directories(line_.keptIn, error);
    if (error) throw std::system_error(error, "cannot make the folder " + line_.keptIn.string());
    os::writeFile(line_.keptIn / (stem + ".cu"), mapped.cuda);
    os::writeFile(line_.keptIn / (stem + ".host.c"), "/* Written by adsm map. */\n" + hostFunctions(mapped));
  }

  const CommandLine& line_;
  const cli::Layout layout_ = cli::Layout::findFromCommand();
  os::ScratchFolder scratch_;
  fs::path nvcc_;
  int files_ = 0;
  bool hasMarks_ = false;  // cc does not know #pragma scop
  std::set<std::string> kept_;
  std::string report_;
  std::map<const CommandLine::Argument*, fs::path> replacements_;
};

}  // namespace
}  // namespace adsm::map

int main(int argc, char** argv) {
  using namespace adsm::map;
  try {
    const CommandLine line({argv + 1, argv + argc});
    if (line.wantsHelp || argc == 1) {
      std::fputs(usage, line.wantsHelp ? stdout : stderr);
      return line.wantsHelp ? 0 : failureStatus;
    }
    if (!line.compiles()) adsm::os::replaceProcess(line.original());
    return Build(line).run();
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "adsm: %s\n", failure.what());
    return failureStatus;
  }
}
