// What fork does to shared memory. The child gets a private copy of it, and no devices.
#pragma once

#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {

// The runtime's lock is held from the first of these to one of the others.
void beforeFork(Context& context);
void afterForkInParent(Context& context);
void afterForkInChild(Context& context);

}  // namespace adsm::runtime
