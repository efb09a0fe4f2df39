// Memory that the program allocates through CUDA.
#pragma once

#include <memory>

#include "libadsm/runtime/runtime.hpp"

namespace adsm::cudart {

// Whether kernels reach this kind of memory at full speed, and whether CUDA calls it device memory.
inline bool isOnDevice(runtime::MemoryKind kind) {
  return kind == runtime::MemoryKind::device || kind == runtime::MemoryKind::shared;
}
bool isOnDevice(const void* pointer);

// Makes `memory` the program's: it lets go of it with cudaFree, cudaFreeAsync or a reset. Others may hold it
// for longer, as a graph holds what it allocates.
void handOver(std::shared_ptr<void> memory);

// Frees the start of an allocation on the device, without waiting for the work that uses it.
void freeOnDevice(void* pointer);

}  // namespace adsm::cudart
