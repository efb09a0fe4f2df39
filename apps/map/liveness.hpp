#pragma once

#include <functional>

#include "apps/map/syntax.hpp"

namespace adsm::map {

// Whether the function may read the value that a region leaves in a variable. `region` is a range of whole
// statements, and `readsOldValue` says that it would read that value itself, if it ran again.
bool isReadAfter(const Function& function, const Location& region, const Variable* variable,
                 bool readsOldValue);

// The same, for one region.
using Liveness = std::function<bool(const Variable*, bool readsOldValue)>;

}  // namespace adsm::map
