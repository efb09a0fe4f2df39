#pragma once

#include "apps/map/model.hpp"

namespace adsm::map {

// Sets `reduction` in the accesses that only accumulate into an element, in a way that may be reordered. The
// operations are Add, Multiply, And, Or, Xor, Min and Max.
void markReductions(Statement& statement, const Arithmetic& arithmetic);

}  // namespace adsm::map
