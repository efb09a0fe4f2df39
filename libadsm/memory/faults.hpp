// Serves the program's faults in the arena. The signal handler only hands a request to a service thread and
// sleeps.
#pragma once

#include <functional>
#include <mutex>

#include "libadsm/memory/ledger.hpp"
#include "libadsm/memory/policy.hpp"

namespace adsm::memory {

// Once in a process; all of them must last until it ends. `mutex` is the runtime's lock, so whoever holds it
// must not touch the program's view of the arena.
void serveFaults(std::mutex& mutex, Coherence& coherence, Policy& policy, Ledger& ledger, Counters& counters);

// Repeats `step` until it names no work to wait for. A lock that is given may be released between two steps.
void waitUntilSettled(Coherence& coherence, transfer::Lock* lock, const std::function<FenceSet()>& step);

// In a forked child: a fault in the arena now ends the process with a message.
void stopServingFaults();

}  // namespace adsm::memory
