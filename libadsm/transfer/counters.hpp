#pragma once

#include <adsm/adsm.h>

namespace adsm {

// Every layer counts straight into the public struct, under the runtime's lock.
using Counters = adsmStats;

}  // namespace adsm
