#pragma once

#include "apps/map/accesses.hpp"

namespace adsm::map {

// Gives an array's accesses their affine subscripts. A flat `a[i * n + j]` becomes `a[i][j]` with the stride
// n. Any such split keeps the address; that different subscripts mean different addresses is checked at run
// time.
void assignSubscripts(Array& array, const std::vector<RawAccess*>& accesses, AffineReader& reader);

}  // namespace adsm::map
