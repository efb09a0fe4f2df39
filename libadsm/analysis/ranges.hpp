// Strided ranges in their simplest form.
#pragma once

#include <vector>

#include "libadsm/analysis/footprint.hpp"

namespace adsm::analysis {

// Sorts the steps, which may be any, and folds those that continue one another. The bytes stay the same.
void normalise(StridedRange& range);

// For a normalised range: whether each stride exceeds all that the steps before it span, so that the runs of
// bytes are apart and in order. Every range in a Footprint is so.
bool isNested(const StridedRange& range);
StridedRange nestedSuperset(StridedRange range);
StridedRange nestedSubset(StridedRange range);

// Joins nested ranges that overlap, abut or interleave, such as those of the copies of an unrolled loop's
// body. The bytes stay the same, and the ranges nested; they come out by ascending start.
void coalesce(std::vector<StridedRange>& ranges);

}  // namespace adsm::analysis
