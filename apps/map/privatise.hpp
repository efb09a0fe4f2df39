#pragma once

#include "apps/map/liveness.hpp"
#include "apps/map/model.hpp"

namespace adsm::map {

// Gives each iteration its own copy of a scalar, or of a scratch array, that passes no value to the next.
// That removes dependences which only come from reusing it. The last value is still stored where the program
// may read it.
void privatise(Model& model, const Liveness& isReadLater);

}  // namespace adsm::map
