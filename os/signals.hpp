// Memory faults, offered to this library's handlers first and then to whoever handled them before.
#pragma once

#include <cstdint>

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

// For SIGSEGV and SIGBUS, for the life of the process. Each shared object may add up to four.
void addFaultHandler(FaultHandler handler);

// Write "adsm: message" to standard error; `die` then aborts. Safe in a signal handler.
void say(const char* message);
[[noreturn]] void die(const char* message);

}  // namespace adsm::os
