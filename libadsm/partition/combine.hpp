// The kernels that fold private copies into their owner's.
#pragma once

#include <string>

#include "libadsm/partition/kernel_form.hpp"

namespace adsm::partition {

// A module with two kernels, for one thread per element:
//   combine(own, other, twin, count, copies, stride)  folds in so many copies, which lie `stride` bytes apart
//                                                     from `other` on; only a `store` reads the twin
//   clear(the same)  not for a `store`: sets `own` to the value that changes nothing
std::string combinerPtx(Combiner combiner);

}  // namespace adsm::partition
