// Makes clang's PTX for OpenCL fit CUDA's driver:
// - Constant memory becomes global memory, since a CUDA kernel cannot be given a pointer to it.
// - A local argument becomes an offset in the launch's dynamic shared memory.
// - Each kernel gets the parameter that launch_values.h describes.
#pragma once

#include <string>
#include <vector>

#include "libadsm/opencl/compiler/binary.hpp"

namespace adsm::opencl {

// Also fills in the sizes of `kernels`. Throws BuildFailure.
std::string adaptToCuda(const std::string& ptx, std::vector<Signature>& kernels);

}  // namespace adsm::opencl
