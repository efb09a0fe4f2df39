// Memory faults, offered to adsm's handlers first and then to the program's.
#pragma once

#include <cstdint>

struct sigaction;

namespace adsm::os {

struct Fault {
  enum class Access : std::uint8_t { unknown, read, write, execute };

  std::uintptr_t address = 0;      // 0 if the processor does not say
  std::uintptr_t instruction = 0;  // 0 if it cannot be found on this architecture
  Access access = Access::unknown;
};

// Runs in a signal handler, on the faulting thread. True retries the instruction; false passes the fault on,
// so that a real one still kills. No signal is blocked meanwhile, so it may also leave by siglongjmp.
using FaultHandler = bool (*)(const Fault& fault);

// For SIGSEGV and SIGBUS, for the life of the process. There may be up to four. If libadsm is loaded, it
// keeps the list, whichever shared object calls this.
void addFaultHandler(FaultHandler handler);
void addOwnFaultHandler(FaultHandler handler);  // to this shared object's list

// Does the work of sigaction for a signal whose real handler is adsm's; false for any other. Safe in a signal
// handler.
bool exchangeProgramAction(int number, const struct sigaction* action, struct sigaction* old);

// Write "adsm: message" to standard error; `die` then aborts. Safe in a signal handler.
void say(const char* message);
[[noreturn]] void die(const char* message);

}  // namespace adsm::os
