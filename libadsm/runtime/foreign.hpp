// Code that adsm cannot rewrite: NVIDIA's closed libraries, and kernels with no PTX. It all runs on the first
// device.
#pragma once

#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {

bool hasClosedLibrary();

// Whether the process has any. Once true, it stays so.
bool noticeForeignCode(Context& context);

}  // namespace adsm::runtime
