#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace adsm::os {

int processId();
int threadId();
std::map<std::string, std::string> environmentStartingWith(const std::string& prefix);
std::uint64_t memoryAndSwapBytes();
std::uint64_t threadProcessorTime();  // in nanoseconds; safe in a signal handler
bool underThreadSanitizer();          // which leaves a program few addresses
std::uint64_t addressSpaceLimit();    // ulimit -v; the largest value if there is none

// Starts a thread that nobody joins, and that leaves the program's asynchronous signals to the program's
// threads.
void startServiceThread(const char* name, std::function<void()> body);

// While one exists, pthread_cancel does not take effect on this thread.
class NoCancellation {
 public:
  NoCancellation();
  ~NoCancellation();
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;

 private:
  int previous_ = 0;
};

// For a handler that runs at exit. The handlers that are left still run.
[[noreturn]] void changeExitStatus(int status);

void aroundFork(void (*before)(), void (*inParent)(), void (*inChild)());

}  // namespace adsm::os
