#include "apps/cli/run.hpp"

#include <cstdlib>
#include <stdexcept>

#include "apps/cli/executable.hpp"
#include "libadsm/runtime/settings.hpp"

namespace adsm::cli {
namespace {

constexpr const char* cudartName = "libcudart.so.13";
constexpr const char* openclName = "libadsm-opencl.so";
constexpr const char* mallocName = "libadsm-malloc.so.0";

void prependTo(const char* variable, const std::string& entry) {
  const char* old = std::getenv(variable);
  // An empty entry would mean the current folder.
  setenv(variable, (old == nullptr || *old == '\0' ? entry : entry + ":" + old).c_str(), 1);
}

}  // namespace

void exportSettings(const std::map<std::string, std::string>& flags) {
  for (const auto& [variable, value] : flags) setenv(variable.c_str(), value.c_str(), 1);

  // Misspelt variables are left to the runtime, or the warning would come twice.
  std::map<std::string, std::string> values;
  for (const runtime::Setting& setting : runtime::settingTable()) {
    const std::string variable(setting.variable);
    if (const char* value = std::getenv(variable.c_str())) values[variable] = value;
  }
  std::vector<std::string> warnings;
  runtime::parseSettings(values, warnings);
}

void takeOverCudart(const Layout& layout, const std::string& program) {
  const std::vector<std::filesystem::path> files = os::findPrograms(program);
  const Executable executable = files.empty() ? Executable{} : Executable::inspect(files.front());
  if (executable.hasStaticCudart()) {
    throw std::runtime_error(
        program +
        " has NVIDIA's runtime linked statically (nvcc's default), so adsm cannot take its "
        "place. Rebuild it with `adsm nvcc` in place of `nvcc`, or with `nvcc -cudart shared`.");
  }
  if (!executable.sharedCudart.empty() && executable.sharedCudart != cudartName) {
    throw std::runtime_error(program + " needs " + executable.sharedCudart + ", and adsm stands in for " +
                             cudartName + " only. Rebuild it with `adsm nvcc`.");
  }
  const std::filesystem::path cudart = layout.cudart / cudartName;
  if (!exists(cudart)) throw std::runtime_error(cudart.string() + " is missing; install adsm again");

  // The search path also reaches programs that this one starts, and costs those without CUDA nothing.
  prependTo("LD_LIBRARY_PATH", layout.cudart);
  if (executable.hasRpath && !executable.sharedCudart.empty()) prependTo("LD_PRELOAD", cudart);
}

void takeOverOpencl(const Layout& layout) {
  const std::filesystem::path driver = layout.opencl / openclName;
  if (!exists(driver)) return;
  // ocl-icd takes a library in the first. Khronos's loader finds no vendors there, and reads the second.
  for (const char* variable : {"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"}) setenv(variable, driver.c_str(), 1);
}

void preloadMalloc(const Layout& layout) {
  std::string library = layout.malloc / mallocName;
  if (!std::filesystem::exists(library))
    throw std::runtime_error(library + " is missing; install adsm again");
  // LD_PRELOAD has no way to quote a space.
  if (library.find(' ') != std::string::npos) {
    prependTo("LD_LIBRARY_PATH", layout.malloc);
    library = mallocName;
  }
  prependTo("LD_PRELOAD", library);
}

}  // namespace adsm::cli
