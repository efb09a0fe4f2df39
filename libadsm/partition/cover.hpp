// From the analysis's strided ranges to sets that are coarse enough to track and to copy.
#pragma once

#include <vector>

#include "libadsm/partition/strided_set.hpp"

namespace adsm::partition {

// Every byte of them, and gaps too small or too many to be worth leaving out.
StridedSet coverOf(const std::vector<analysis::StridedRange>& ranges);

// Only bytes of them, less runs too short or too many to be worth naming.
StridedSet coreOf(std::vector<analysis::StridedRange> ranges);

}  // namespace adsm::partition
