// Shares a grid's thread blocks out among CPU threads.
#pragma once

#include <optional>

#include "libadsm/vgpu/engine/program.hpp"

namespace adsm::vgpu {

// The calling thread works too, so a launch never waits for the pool to finish another.
std::optional<KernelFailure> runGrid(const Program& program, const Program& ofSample, const Launch& launch);

// Ends the kernel that this thread is running, by a long jump. A memory fault in it does the same.
[[noreturn]] void failKernel(KernelFailure::Kind kind, const char* message);

}  // namespace adsm::vgpu
