// The functions that a kernel may call without defining them, and those that generated code calls.
#pragma once

#include <cstddef>

#include "libadsm/vgpu/engine/thread_block.hpp"

namespace adsm::vgpu {

extern const AdsmHost hostFunctions;

// `slots` holds the result, if there is one, and then the arguments.
void callBuiltin(Builtin builtin, Warp& warp, unsigned lane, char* slots);

// Whether these bytes came from a kernel's malloc. Such memory is the engine's: no observer knows it.
bool isOnDeviceHeap(const char* pointer, std::size_t size);

}  // namespace adsm::vgpu
