#pragma once

#include <filesystem>
#include <string>

namespace adsm::cli {

// How a program gets its CUDA runtime. All is false or empty for a file that is no readable 64-bit ELF file,
// such as a script.
struct Executable {
  bool hasDeviceCode = false;   // it was compiled or linked by nvcc
  bool importsRuntime = false;  // it registers its kernels with a shared library
  std::string sharedCudart;     // the name under which it needs cudart, such as "libcudart.so.13"
  bool hasRpath = false;        // DT_RPATH, which the loader prefers to LD_LIBRARY_PATH

  bool hasStaticCudart() const { return hasDeviceCode && !importsRuntime; }

  static Executable inspect(const std::filesystem::path& path);
};

}  // namespace adsm::cli
