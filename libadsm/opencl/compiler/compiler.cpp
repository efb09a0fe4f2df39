#include "libadsm/opencl/compiler/compiler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "libadsm/opencl/compiler/adapt.hpp"
#include "libadsm/opencl/compiler/assembly.hpp"
#include "os/command.hpp"
#include "os/disk_cache.hpp"
#include "os/library.hpp"
#include "os/private_folder.hpp"

namespace adsm::opencl {
namespace {

namespace fs = std::filesystem;
using Cause = BuildFailure::Cause;

struct Tools {
  fs::path builtins;
};

// libclc's bitcode and ours are of the version that adsm was built with, so no other clang will do.
fs::path findClang() {
  for (const char* name : {ADSM_CLANG, ADSM_CLANG_NAME}) {
    if (const auto found = os::findPrograms(name); !found.empty()) return found.front();
  }
  return {};
}

// Of all that decides a result beside the input. libadsm is one of them: it changes what clang gives.
std::string toolsIdentity() {
  std::string identity;
  for (const fs::path& file : {findClang(), fs::path(ADSM_LIBCLC), immortal<Tools>().builtins,
                               os::fileHolding(reinterpret_cast<const void*>(&findClang))}) {
    std::error_code error;
    const std::uintmax_t bytes = fs::file_size(file, error);
    if (error) {
      throw BuildFailure{Cause::noCompiler,
                         fmt::format("error: {} is missing; adsm needs {} and its libclc\n",
                                     file.empty() ? "the compiler" : file.string(), ADSM_CLANG_NAME)};
    }
    identity += fmt::format("{} {} {}\n", file.string(), bytes,
                            fs::last_write_time(file, error).time_since_epoch().count());
  }
  return identity;
}

// Runs clang's compiler proper, which reads no configuration file and no variable of the environment.
class Clang {
 public:
  explicit Clang(fs::path scratch) : scratch_(std::move(scratch)) {}

  const fs::path& scratch() const { return scratch_; }
  const std::string& log() const { return log_; }

  fs::path store(const char* suffix, std::string_view contents) {
    fs::path file = scratch_ / fmt::format("{}{}", files_++, suffix);
    os::writeFile(file, contents);
    return file;
  }

  std::string run(const fs::path& input, const os::Command& flags) {
    const fs::path output = scratch_ / "output";
    os::Command command{findClang(),
                        "-cc1",
                        "-triple",
                        "nvptx64-nvidia-nvcl",
                        "-target-cpu",
                        "sm_75",
                        "-target-feature",
                        "+ptx70",
                        "-O2",
                        "-discard-value-names",
                        "-ferror-limit",
                        "20",

                        input,
                        "-o",
                        output};
    command.insert(command.end(), flags.begin(), flags.end());
    std::error_code ignored;
    fs::remove(output, ignored);
    const os::Completion completion = os::runToCompletion(command);
    addToLog(completion.output);
    if (!completion.succeeded || !fs::exists(output))
      throw BuildFailure{Cause::code, log_.empty() ? "error: " + command[0] + " failed\n" : log_};
    return os::contentsOf(output);
  }

  // Without the lines that name the input's file, so that the same input gives the same text.
  std::string toAssembly(const fs::path& input, os::Command flags) {
    flags.emplace_back("-emit-llvm");
    std::string text = run(input, flags);
    return text.erase(0, text.find("\ntarget datalayout") + 1);
  }

 private:
  void addToLog(std::string text) {
    const std::string folder = scratch_.string() + '/';
    for (std::size_t place = 0; (place = text.find(folder, place)) != std::string::npos;)
      text.erase(place, folder.size());
    // libclc has another name for the same target, and no option turns this warning off.
    for (const std::string_view line : linesOf(text)) {
      if (!line.empty() && !line.starts_with("warning: Linking two modules of different target triples"))
        log_ += fmt::format("{}\n", line);
    }
  }

  fs::path scratch_;
  std::string log_;
  int files_ = 0;
};

Binary cached(const std::string& key, const std::function<Binary(Clang&)>& make) {
  std::optional<Binary> binary;
  os::useCached(
      key, os::EntryKind::data,
      [&](const fs::path& scratch) {
        Clang clang(scratch);
        return make(clang).bytes();
      },
      [&](std::string_view bytes, const fs::path&) {
        binary = Binary::read(bytes);
        if (!binary) throw std::runtime_error("the cache holds a program in another format");
      });
  return std::move(*binary);
}

// False if the preprocessor may look at a file or at the time. No directive can come from a macro.
bool dependsOnNothingElse(std::string_view source) {
  std::string text;
  // Lines may be spliced inside a word.
  std::ranges::copy_if(source, std::back_inserter(text),
                       [](char symbol) { return symbol > ' ' && symbol != '\\'; });
  const auto has = [&](const std::string& part) { return text.find(part) != std::string::npos; };
  for (const char* before : {"#", "%:", "*/", "__has_"}) {
    for (const char* word : {"include", "import", "embed"}) {
      if (has(std::string(before) + word)) return false;
    }
  }
  return !has("??") && !has("__DATE__") && !has("__TIME");
}

os::Command languageFlags(const Options& options) {
  os::Command flags{
      "-cl-std=" + options.language,
      fmt::format("-cl-ext=-all,+cl_clang_storage_class_specifiers,+__cl_clang_variadic_functions,+{},+{}",
                  fmt::join(languageExtensions, ",+"), fmt::join(languageFeatures, ",+")),
      "-finclude-default-header", "-fdeclare-opencl-builtins", "-nostdsysteminc", "-cl-kernel-arg-info",
      "-disable-llvm-passes",
      // Kernels commonly view memory as another type, and other drivers let them.
      "-relaxed-aliasing", "-D__OPENCL_VERSION__=300", "-DFP_FAST_FMA=1", "-DFP_FAST_FMAF=1"};
  flags.insert(flags.end(), options.flags.begin(), options.flags.end());
  // With fixed names, so that the same source gives the same code.
  if (options.keepsLines)
    flags.insert(flags.end(), {"-debug-info-kind=line-directives-only", "-main-file-name", "source",
                               "-fdebug-compilation-dir=."});
  return flags;
}

// In a folder so deep that no ".." in a name leaves the scratch folder.
fs::path storeHeaders(const fs::path& scratch, std::span<const Header> headers) {
  std::ptrdiff_t depth = 0;
  for (const Header& header : headers) {
    const fs::path name(header.name);
    if (name.is_absolute() || !name.has_filename())
      throw BuildFailure{Cause::code,
                         fmt::format("error: '{}' is not a relative name for a header\n", header.name)};
    depth = std::max(depth, std::count(name.begin(), name.end(), fs::path("..")));
  }
  fs::path folder = scratch;
  for (std::ptrdiff_t level = 0; level <= depth; ++level) folder /= "headers";
  for (const Header& header : headers) {
    const fs::path file = folder / header.name;
    fs::create_directories(file.parent_path());
    if (!fs::exists(file)) os::writeFile(file, header.text);  // the first of a name wins
  }
  return folder;
}

std::string linkAssembly(Clang& clang, std::span<const Binary> inputs) {
  if (inputs.size() == 1) return inputs.front().code;
  os::Command flags{"-disable-llvm-passes"};
  for (const Binary& input : inputs.subspan(1)) {
    const std::string bitcode =
        clang.run(clang.store(".ll", input.code), {"-disable-llvm-passes", "-emit-llvm-bc"});
    flags.insert(flags.end(), {"-mlink-bitcode-file", clang.store(".bc", bitcode)});
  }
  return clang.toAssembly(clang.store(".ll", inputs.front().code), flags);
}

Binary makeExecutable(Clang& clang, std::string assembly) {
  Binary binary{.type = CL_PROGRAM_BINARY_TYPE_EXECUTABLE, .kernels = signaturesIn(assembly)};
  checkSymbols(assembly);
  assembly = withCallsInlined(assembly);
  if (callsPrintf(assembly))
    assembly = withCudaPrintf(clang.toAssembly(clang.store(".ll", assembly), {"-fno-builtin"}));
  // The first library that defines a function wins, and ours call libclc's.
  os::Command flags{"-fno-builtin", "-mlink-builtin-bitcode", immortal<Tools>().builtins,
                    "-mlink-builtin-bitcode", ADSM_LIBCLC};
  if (callsRealFunctions(assembly)) {
    flags.emplace_back("-disable-llvm-passes");
    assembly = withSafeTableLookups(clang.toAssembly(clang.store(".ll", assembly), flags));
    flags = {"-fno-builtin"};
  }
  flags.emplace_back("-S");
  const std::string ptx = clang.run(clang.store(".ll", assembly), flags);
  binary.code = adaptToCuda(ptx, binary.kernels);
  return binary;
}

}  // namespace

void setBuiltinsFile(fs::path file) {
  immortal<Tools>().builtins = std::move(file);
}

bool compilerIsInstalled() try { return !toolsIdentity().empty(); } catch (const BuildFailure&) {
  return false;
}

Binary compile(const std::string& source, const Options& options, std::span<const Header> headers) {
  os::Command flags = languageFlags(options);
  const std::string key =
      fmt::format("compile\n{}{}{}{}", toolsIdentity(), fmt::join(flags, std::string(1, '\0')), '\0', source);
  const auto run = [&](Clang& clang) {
    if (!headers.empty()) flags.push_back("-I" + storeHeaders(clang.scratch(), headers).string());
    for (const std::string& folder : options.folders) flags.push_back("-I" + folder);
    flags.emplace_back("-I.");
    // A byte-order mark is allowed only at the start.
    const std::string_view text = std::string_view(source).substr(source.starts_with("\xEF\xBB\xBF") ? 3 : 0);
    std::string code =
        clang.toAssembly(clang.store(".cl", fmt::format("#line 1 \"<source>\"\n{}", text)), flags);
    return Binary{
        .type = CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, .code = std::move(code), .log = clang.log()};
  };
  if (dependsOnNothingElse(source + fmt::to_string(fmt::join(options.flags, " ")))) return cached(key, run);
  // Only the preprocessor knows which files it would find today. Linking, which takes longer, is still
  // cached.
  const os::ScratchFolder scratch(os::scratchRoot());
  Clang clang(scratch.path());
  return run(clang);
}

Binary link(std::span<const Binary> inputs, const Options& options) {
  std::string key = fmt::format("link {}\n{}", options.createsLibrary, toolsIdentity());
  for (const Binary& input : inputs) key += os::digestOf(input.code);
  return cached(key, [&](Clang& clang) {
    std::string assembly = linkAssembly(clang, inputs);
    Binary binary = options.createsLibrary ? Binary{CL_PROGRAM_BINARY_TYPE_LIBRARY, std::move(assembly)}
                                           : makeExecutable(clang, std::move(assembly));
    binary.log = clang.log();
    return binary;
  });
}

}  // namespace adsm::opencl
