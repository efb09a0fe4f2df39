#pragma once

#include "apps/map/liveness.hpp"

namespace adsm::map {

// Rewrites a region so that more of it is affine: a name for an index or a row gives way to its definition,
// `continue` to a condition, and a comma to two statements.
void simplify(Node& region, const Liveness& isReadLater);

// Whether a statement has such a jump that leaves it, or ends one of its iterations if it is a loop's body.
bool hasJump(const Node& statement, const char* jump);

}  // namespace adsm::map
