// From the analysis's strided ranges to plain ones, which the directory and the copy engine work with.
#pragma once

#include <vector>

#include "libadsm/analysis/footprint.hpp"
#include "libadsm/transfer/range.hpp"

namespace adsm::partition {

// Every byte of them, and gaps too small or too many to be worth leaving out.
RangeSet coverOf(const std::vector<analysis::StridedRange>& ranges);

// Only bytes of them, less runs too short or too many to be worth naming.
RangeSet coreOf(std::vector<analysis::StridedRange> ranges);

}  // namespace adsm::partition
