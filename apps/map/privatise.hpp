#pragma once

#include <functional>

#include "apps/map/model.hpp"

namespace adsm::map {

// Gives each iteration its own copy of a scalar, or of a scratch array, that passes no value to the next.
// That removes dependences which only come from reusing it. The last value is still stored where the program
// may read it. `isReadLater` is told whether the region itself may read the value that the variable had
// before.
void privatise(Model& model, const std::function<bool(const Variable*, bool readsOldValue)>& isReadLater);

}  // namespace adsm::map
