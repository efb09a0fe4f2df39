// One thread for each further core. They are never joined, so the process may exit while a kernel runs.
#pragma once

#include <cstdint>
#include <functional>

namespace adsm::vgpu {

unsigned threadCount();  // the pool's, and a caller

// Calls `work` here, and on each thread of the pool that is free before that call returns, up to `limit`
// calls in all. Returns when all have returned. `work` must not throw.
void runOnThreads(std::uint64_t limit, const std::function<void()>& work);

}  // namespace adsm::vgpu
