#pragma once

#include <adsm/adsm.h>

#include <cstdint>

namespace adsm {

// Every layer counts straight into the public struct, under the runtime's lock.
using Counters = adsmStats;

// One copy is one decision to move bytes, however many driver calls it takes: their number depends on timing.
inline void countCopy(Counters& counters, bool fromHost, bool toHost, std::uint64_t bytes) {
  (fromHost ? counters.hostToDeviceBytes
   : toHost ? counters.deviceToHostBytes
            : counters.deviceToDeviceBytes) += bytes;
  ++(fromHost ? counters.hostToDeviceCopies
     : toHost ? counters.deviceToHostCopies
              : counters.deviceToDeviceCopies);
}

}  // namespace adsm
