#include "apps/cli/layout.hpp"

#include <fstream>
#include <string>

#include "os/library.hpp"

namespace adsm::cli {

namespace {

std::filesystem::path ownFolder() {
  return os::fileHolding(reinterpret_cast<const void*>(&ownFolder)).parent_path();
}

// `folder` holds the adsm command.
Layout layoutAround(const std::filesystem::path& folder) {
  // Only a build tree has this file.
  if (std::string sourceRoot; std::getline(std::ifstream(folder / "source-root"), sourceRoot)) {
    const std::filesystem::path build = folder.parent_path().parent_path();
    return {.headers = std::filesystem::path(sourceRoot) / "include",
            .library = build / "libadsm",
            .linkerAliases = build / "packaging/link",
            .cudart = build / "libadsm/cudart/shim",
            .malloc = build / "libadsm/preload",
            .virtualGpus = build / "libadsm/vgpu/device",
            .opencl = build / "libadsm/opencl/icd",
            .programs = build / "apps",
            .isBuildTree = true};
  }
  const std::filesystem::path prefix = folder.parent_path();
  const std::filesystem::path library = prefix / ADSM_LIBDIR;
  return {.headers = prefix / ADSM_INCLUDEDIR,
          .library = library,
          .linkerAliases = library / "adsm/link",
          .cudart = library / "adsm",
          .malloc = library,
          .virtualGpus = library / "adsm",
          .opencl = library / "adsm",
          .programs = library / "adsm"};
}

}  // namespace

Layout Layout::find() {
  return layoutAround(ownFolder());
}

Layout Layout::findFromCommand() {
  const std::filesystem::path above = ownFolder().parent_path();
  if (exists(above / "cli/source-root")) return layoutAround(above / "cli");
  return layoutAround(
      (above / std::filesystem::path("bin").lexically_relative(ADSM_LIBDIR)).lexically_normal());
}

std::filesystem::path Layout::program(const std::string& command) const {
  return (isBuildTree ? programs / command : programs) / ("adsm-" + command);
}

}  // namespace adsm::cli
