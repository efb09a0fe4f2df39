// What a kernel's footprints depend on.
#pragma once

#include <cstddef>
#include <vector>

#include "libadsm/analysis/summary.hpp"

namespace adsm::analysis {

// A test on data that is in no address bounds nothing. Forgetting it keeps what the data is compared with,
// such as a key or a threshold, out of the relevant arguments.
void forgetTestsOnData(Summary& summary);

// One flag for each of the `size` bytes of the packed arguments.
std::vector<bool> relevantArgumentsOf(const Summary& summary, std::size_t size);

}  // namespace adsm::analysis
