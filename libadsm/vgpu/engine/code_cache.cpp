#include "libadsm/vgpu/engine/code_cache.hpp"

#include "os/command.hpp"
#include "os/disk_cache.hpp"
#include "os/processor.hpp"

namespace adsm::vgpu {
namespace {

namespace fs = std::filesystem;

fs::path findCompiler() {
  for (const char* name : {"cc", "gcc", "clang"}) {
    if (const auto found = os::findPrograms(name); !found.empty()) return found.front();
  }
  throw std::runtime_error("virtual GPUs need a C compiler, and none of cc, gcc and clang is on the PATH");
}

// clang-format off
constexpr const char* commonOptions[] = {
    "-std=gnu11", "-w", "-pipe", "-fPIC", "-shared", "-nostartfiles", "-fno-stack-protector",
    "-fno-asynchronous-unwind-tables", "-fno-math-errno", "-fno-trapping-math",
    // Generated code relies on these.
    "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off",
};

constexpr const char* gccOptions[] = {
    // These would turn selections into branches before they could be vectorised, and short loops into calls.
    "-fno-thread-jumps", "-fno-tree-pre", "-fno-tree-sink", "-fno-tree-loop-distribute-patterns",
    // These take up to half of the time to compile, and gain nothing here.
    "-fno-schedule-insns2", "-fno-tree-vrp", "-fno-gcse", "-fno-tree-slp-vectorize", "-fno-ipa-sra",
    "-fno-inline-functions", "-fno-inline-functions-called-once", "-fno-partial-inlining",
};
// clang-format on

os::Command optionsFor(Optimisation optimisation) {
  os::Command options(std::begin(commonOptions), std::end(commonOptions));
  if (optimisation == Optimisation::quickToCompile) {
    options.emplace_back("-O0");
  } else {
    options.insert(options.end(), {"-O2", "-ftree-vectorize", os::nativeCodeOption});
#ifdef __x86_64__
    // Shuffles store eight lanes at a time, and a wider load would stall on those stores.
    options.emplace_back("-mprefer-vector-width=256");
#endif
  }
  return options;
}

os::Library open(const fs::path& file) {
  std::string failure;
  const std::optional<os::Library> library = os::Library::open(file, failure);
  if (!library) throw std::runtime_error(failure);
  return *library;
}

std::string compile(const fs::path& scratch, os::Command command, const std::string& source) {
  const fs::path compiler = findCompiler();
  command.insert(command.begin(), compiler);
  if (fs::canonical(compiler).filename().string().find("gcc") != std::string::npos) {
    command.insert(command.end(), std::begin(gccOptions), std::end(gccOptions));
  }
  const fs::path input = scratch / "kernel.c";
  const fs::path output = scratch / "kernel.so";
  os::writeFile(input, source);
  command.insert(command.end(), {input, "-o", output, "-lm"});
  os::Completion completion = os::runToCompletion(command);
  if (!completion.succeeded) {
    // gcc 12's optimiser crashes on some valid kernels.
    command.emplace_back("-O0");
    completion = os::runToCompletion(command);
  }
  if (!completion.succeeded || !fs::exists(output)) {
    throw std::runtime_error("the C compiler " + command.front() +
                             " failed: " + completion.output.substr(0, 2000));
  }
  return os::contentsOf(output);
}

}  // namespace

os::Library loadCompiled(const std::string& source, Optimisation optimisation) {
  const os::Command command = optionsFor(optimisation);
  // Any right compiler gives the same behaviour, so a cached kernel needs none.
  std::string key = os::digestOf(source) + os::processorIdentity();
  for (const std::string& option : command) key += " " + option;
  std::optional<os::Library> library;
  os::useCached(
      key, os::EntryKind::sharedObject,
      [&](const fs::path& scratch) { return compile(scratch, command, source); },
      [&](std::string_view, const fs::path& file) { library = open(file); });
  return *library;
}

}  // namespace adsm::vgpu
