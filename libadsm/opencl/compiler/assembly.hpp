// The little that is read and changed in LLVM's assembly language, as clang prints it. libadsm does not link
// to LLVM.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "libadsm/opencl/compiler/binary.hpp"

namespace adsm::opencl {

std::vector<std::string_view> linesOf(std::string_view text);
// The items of the list whose opening bracket starts `text`, without their surrounding spaces.
std::vector<std::string_view> itemsOf(std::string_view text);
// What stands between the first two quotes, with its escapes undone.
std::string stringIn(std::string_view text);

void checkSymbols(std::string_view assembly);  // throws BuildFailure for those that cannot work

// What the source says of each kernel. The sizes are left to the PTX.
std::vector<Signature> signaturesIn(std::string_view assembly);

// Has every function inlined into the kernels and then dropped. Only a kernel's own body can know its range,
// have its accesses checked, and be split.
std::string withCallsInlined(std::string_view assembly);

bool callsRealFunctions(std::string_view assembly);  // built-in ones
// libclc looks tables up with any index where it will drop the result, and reads one at odd addresses. A GPU
// forgives neither in global memory. The assembly must have libclc's functions in it.
std::string withSafeTableLookups(std::string_view assembly);

bool callsPrintf(std::string_view assembly);
// Turns OpenCL's printf into CUDA's, which knows no vectors. Formats must have been folded to constants.
// Throws BuildFailure.
std::string withCudaPrintf(std::string_view assembly);

}  // namespace adsm::opencl
