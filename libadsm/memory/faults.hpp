// Serves the program's faults in the arena. The signal handler only hands a request to a service thread and
// sleeps.
#pragma once

#include <mutex>

#include "libadsm/memory/policy.hpp"

namespace adsm::memory {

// Once in a process; all four must last until it ends. `mutex` is the runtime's lock, so whoever holds it
// must not touch the program's view of the arena.
void serveFaults(std::mutex& mutex, Coherence& coherence, Policy& policy, Counters& counters);

// In a forked child: an access to the arena now ends the process with a message.
void stopServingFaults();

}  // namespace adsm::memory
