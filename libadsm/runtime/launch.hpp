// The launch pipeline: check, plan, bring the data, queue the sub-grids.
#pragma once

#include "libadsm/runtime/kernel.hpp"

namespace adsm::runtime {

// Queues a planned launch. It tells no
// protocol and counts no launch. `arguments` is packed.
void execute(Context& context, Kernel& kernel, const PreparedLaunch& prepared, const RangeSet& skipped,
             const Launch& request, std::span<std::byte> arguments, Stream& stream);

// Whether peer copies and a split launch give right results on this machine. It leaves the counters as they
// were.
bool selfTestPasses(Context& context);

}  // namespace adsm::runtime
