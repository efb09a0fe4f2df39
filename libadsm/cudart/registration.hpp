// The modules that nvcc's start-up code registers.
#pragma once

#include <cstddef>
#include <span>

namespace adsm::cudart {

// The storage behind the `symbol` argument of a CUDA call. Fails with cudaErrorInvalidSymbol.
std::span<std::byte> symbolStorage(const void* symbol);

// Whether this process holds code for a cooperative launch.
bool mayLaunchCooperatively(unsigned architecture);

// Gives every variable its initial value, and every kernel its default attributes.
void resetModules();

}  // namespace adsm::cudart
