// What a build gives, and its form as bytes, for clGetProgramInfo and the disk cache alike.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libadsm/opencl/status.hpp"

namespace adsm::opencl {

struct Parameter {
  std::string name, type;
  cl_kernel_arg_address_qualifier space = CL_KERNEL_ARG_ADDRESS_PRIVATE;
  cl_kernel_arg_type_qualifier qualifiers = CL_KERNEL_ARG_TYPE_NONE;
  std::size_t bytes = 0;
  std::size_t alignment = 1;  // of what a local pointer points at
};

struct Signature {
  std::string name, attributes;
  std::vector<Parameter> parameters;
  std::array<std::size_t, 3> requiredGroup{};  // zeros if there is none
  std::size_t localBytes = 0, privateBytes = 0;
  bool prints = false;
};

struct Binary {
  cl_program_binary_type type = CL_PROGRAM_BINARY_TYPE_NONE;
  std::string code;                // PTX for an executable; else LLVM's assembly language
  std::vector<Signature> kernels;  // of an executable
  std::string log;

  std::string bytes() const;
  // Nothing, unless they are the whole and unchanged result of `bytes` in this format.
  static std::optional<Binary> read(std::string_view bytes);
};

}  // namespace adsm::opencl
