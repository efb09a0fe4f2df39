#include "libadsm/vgpu/engine/code_cache.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <tuple>

#include "os/command.hpp"
#include "os/private_folder.hpp"
#include "os/processor.hpp"

namespace adsm::vgpu {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t cacheBytes = 256 << 20;

std::string digestOf(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  char text[33];
  std::snprintf(text, sizeof text, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
  return text;
}

std::string contentsOf(const fs::path& file) {
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  return std::move(contents).str();
}

void append(const fs::path& file, const std::string& bytes) {
  if (!(std::ofstream(file, std::ios::binary | std::ios::app) << bytes << std::flush)) {
    throw std::runtime_error("cannot write " + file.string());
  }
}

// An entry is a shared object, then a digest of it and its name. The loader would crash on one that was cut
// off.
std::string sealOf(std::string_view object, const std::string& name) {
  return digestOf(digestOf(object) + name);
}

bool isWhole(const fs::path& entry) {
  const std::string contents = contentsOf(entry);
  const std::size_t sealBytes = digestOf("").size();
  return contents.size() > sealBytes &&
         contents.ends_with(
             sealOf(std::string_view(contents).substr(0, contents.size() - sealBytes), entry.filename()));
}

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

// The folders that may hold the cache, best first. The last ones serve users whose home cannot.
std::vector<fs::path> cacheFolders() {
  std::vector<fs::path> folders;
  const auto add = [&](const char* root, const std::string& name) {
    if (root != nullptr && fs::path(root).is_absolute()) folders.push_back(fs::path(root) / name);
  };
  const std::string temporaryName = "adsm-" + std::to_string(os::userId());
  add(std::getenv("XDG_CACHE_HOME"), "adsm");
  add(std::getenv("HOME"), ".cache/adsm");
  add(std::getenv("TMPDIR"), temporaryName);
  add("/tmp", temporaryName);
  return folders;
}

// Removes what killed processes left behind and, past the limit, the oldest entries. A process that has
// loaded one keeps it.
void tidy(const fs::path& folder) {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> entries;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::file_time_type written = entry.last_write_time(error);
    if (error) continue;
    if (entry.path().extension() == ".so") {
      const std::uintmax_t bytes = entry.file_size(error);
      if (!error) entries.emplace_back(written, bytes, entry.path());
    } else if (entry.path().filename().string().starts_with("adsm-") &&
               fs::file_time_type::clock::now() - written > std::chrono::days(1)) {
      fs::remove_all(entry.path(), error);
    }
  }
  std::ranges::sort(entries, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [written, bytes, path] : entries) {
    total += bytes;
    if (total > cacheBytes) fs::remove(path, error);
  }
}

os::Library open(const fs::path& file) {
  std::string failure;
  const std::optional<os::Library> library = os::Library::open(file, failure);
  if (!library) throw std::runtime_error(failure);
  return *library;
}

fs::path compile(const os::ScratchFolder& scratch, os::Command command, const std::string& source,
                 const std::string& name) {
  const fs::path compiler = findCompiler();
  command.insert(command.begin(), compiler);
  if (fs::canonical(compiler).filename().string().find("gcc") != std::string::npos) {
    command.insert(command.end(), std::begin(gccOptions), std::end(gccOptions));
  }
  const fs::path input = scratch.path() / "kernel.c";
  fs::path output = scratch.path() / name;
  append(input, source);
  command.insert(command.end(), {input, "-o", output, "-lm"});
  const os::Completion completion = os::runToCompletion(command);
  if (!completion.succeeded || !fs::exists(output)) {
    throw std::runtime_error("the C compiler " + command.front() +
                             " failed: " + completion.output.substr(0, 2000));
  }
  append(output, sealOf(contentsOf(output), name));
  return output;
}

}  // namespace

os::Library loadCompiled(const std::string& source, Optimisation optimisation) {
  const os::Command command = optionsFor(optimisation);
  // Any right compiler gives the same behaviour, so a cached kernel needs none.
  std::string key = digestOf(source) + os::processorIdentity();
  for (const std::string& option : command) key += " " + option;
  const std::string name = digestOf(key) + ".so";

  for (const fs::path& folder : cacheFolders()) {
    if (!os::makePrivateFolder(folder)) continue;
    const fs::path entry = folder / name;
    if (isWhole(entry)) {
      std::string failure;  // another process may just have removed it
      if (const auto library = os::Library::open(entry, failure)) return *library;
    }

    tidy(folder);
    const os::ScratchFolder scratch(folder);
    const fs::path compiled = compile(scratch, command, source, name);
    const os::Library library = open(compiled);
    // Processes that race each put a whole file in place.
    fs::rename(compiled, entry);
    return library;
  }

  return open(compile(os::ScratchFolder("/tmp"), command, source, name));
}

}  // namespace adsm::vgpu
