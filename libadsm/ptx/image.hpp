// Device code as it is stored: PTX text, or nvcc's fat binaries.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "libadsm/ptx/ir.hpp"

namespace adsm::ptx {

// The bytes of the fat binary, cubin or NUL-terminated PTX that starts at `image`, which must be trustworthy.
std::span<const std::byte> imageAt(const void* image);

// The fat binaries behind the wrapper that nvcc hands to __cudaRegisterFatBinary.
struct WrappedImages {
  std::span<const std::byte> whole;               // what a driver would load
  std::vector<std::span<const std::byte>> units;  // those that may hold PTX: one, or with -rdc one per file
};
WrappedImages unwrap(const void* wrapper);

// The PTX in `image` (PTX text, a fat binary or a cubin; untrusted) that best suits a GPU of this
// architecture, such as 90. Nothing if there is none that such a GPU could run. Throws FormatError.
std::optional<std::string> extractPtx(std::span<const std::byte> image, unsigned architecture);

// Joins separately compiled modules into one. Throws FormatError.
Module link(std::vector<Module> modules);

}  // namespace adsm::ptx
