#include "os/signals.hpp"

#include <signal.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>

namespace adsm::os {
namespace {

std::array<std::atomic<FaultHandler>, 4> handlers;
struct sigaction previousSegv, previousBus;

Fault describe(const siginfo_t& info, [[maybe_unused]] const ucontext_t& context) {
  Fault fault{.address = reinterpret_cast<std::uintptr_t>(info.si_addr)};
#if defined(__x86_64__)
  constexpr greg_t writeBit = 2;
  fault.instruction = context.uc_mcontext.gregs[REG_RIP];
  // Sandboxes may leave the error code at 0, so only its set bit is trusted.
  if ((context.uc_mcontext.gregs[REG_ERR] & writeBit) != 0) {
    fault.access = Fault::Access::write;
  } else if (context.uc_mcontext.gregs[REG_ERR] != 0) {
    fault.access = Fault::Access::read;
  }
#elif defined(__aarch64__)
  fault.instruction = context.uc_mcontext.pc;
#endif
  if (fault.address != 0 && fault.address == fault.instruction) fault.access = Fault::Access::execute;
  return fault;
}

bool wasSent(const siginfo_t& info) {
  return info.si_code == SI_USER || info.si_code == SI_TKILL || info.si_code == SI_QUEUE;
}

// Does what the kernel would have done had our handler never been installed.
void passOn(int number, siginfo_t* info, void* context) {
  struct sigaction& stored = number == SIGSEGV ? previousSegv : previousBus;
  const struct sigaction previous = stored;
  if (previous.sa_handler == SIG_IGN && wasSent(*info)) return;
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
    signal(number, SIG_DFL);
    if (wasSent(*info)) raise(number);
    return;  // the instruction faults again, and the core dump shows it
  }
  if ((previous.sa_flags & SA_RESETHAND) != 0) stored.sa_handler = SIG_DFL;
  pthread_sigmask(SIG_BLOCK, &previous.sa_mask, nullptr);
  if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(number, info, context);
  } else {
    previous.sa_handler(number);
  }
}

void onSignal(int number, siginfo_t* info, void* context) {
  const int savedErrno = errno;
  const Fault fault = describe(*info, *static_cast<const ucontext_t*>(context));
  bool handled = false;
  for (const auto& slot : handlers) {
    const FaultHandler handler = slot.load();
    if (handler != nullptr && !handled && !wasSent(*info)) handled = handler(fault);
  }
  errno = savedErrno;
  if (!handled) passOn(number, info, context);
}

}  // namespace

void addFaultHandler(FaultHandler handler) {
  static std::mutex mutex;
  static std::size_t count = 0;
  const std::lock_guard lock(mutex);
  handlers.at(count).store(handler);
  if (count++ != 0) return;

  struct sigaction action = {};
  action.sa_sigaction = onSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
  sigaction(SIGSEGV, &action, &previousSegv);
  sigaction(SIGBUS, &action, &previousBus);
}

void say(const char* message) {
  const auto piece = [](const char* text) { return iovec{const_cast<char*>(text), std::strlen(text)}; };
  const std::array pieces{piece("adsm: "), piece(message), piece("\n")};
  [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, pieces.data(), pieces.size());
}

void die(const char* message) {
  say(message);
  std::abort();
}

}  // namespace adsm::os
