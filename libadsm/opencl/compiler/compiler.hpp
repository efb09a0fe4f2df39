// OpenCL C to PTX, by clang in a child process, with results kept on disk. Any thread may call any of it.
// A failure is a BuildFailure.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "libadsm/opencl/compiler/binary.hpp"
#include "libadsm/opencl/compiler/options.hpp"

namespace adsm::opencl {

// The extensions of the language, and the optional features of its version 3.0.
inline constexpr const char* languageExtensions[] = {
    "cl_khr_byte_addressable_store",    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics", "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",  "cl_khr_local_int32_extended_atomics",
    "cl_khr_int64_base_atomics",        "cl_khr_int64_extended_atomics"};
inline constexpr const char* languageFeatures[] = {"__opencl_c_fp64", "__opencl_c_int64"};

// Before any other call: where builtins.cl is, compiled.
void setBuiltinsFile(std::filesystem::path file);
bool compilerIsInstalled();

struct Header {
  std::string name, text;
};

Binary compile(const std::string& source, const Options& options, std::span<const Header> headers = {});
// Objects and libraries, to a library or an executable.
Binary link(std::span<const Binary> inputs, const Options& options);

}  // namespace adsm::opencl
