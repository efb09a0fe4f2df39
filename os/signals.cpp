#include "os/signals.hpp"

#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <mutex>

#include "os/library.hpp"
#include "os/process.hpp"

namespace adsm::os {
namespace {

std::array<std::atomic<FaultHandler>, 4> handlers;

// Past the interposed one.
int (*systemAction)(int, const struct sigaction*, struct sigaction*) = nullptr;
// The process whose handlers are adsm's. A child of vfork shares this memory, but has handlers of its own.
std::atomic<int> owner = 0;

// What the program believes is installed. Handlers read it, so a change goes to a slot that none is reading.
class ProgramAction {
 public:
  struct sigaction get() const { return *current_.load(); }
  struct sigaction exchange(const struct sigaction& action) {
    struct sigaction& slot = slots_[++changes_ % slots_.size()] = action;
    return *current_.exchange(&slot);
  }

 private:
  std::array<struct sigaction, 16> slots_{};
  std::atomic<struct sigaction*> current_ = slots_.data();
  std::atomic<std::size_t> changes_ = 0;
};

constinit ProgramAction onSegv, onBus;

ProgramAction& programAction(int number) {
  return number == SIGSEGV ? onSegv : onBus;
}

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

// Linux would block the signal while the program's handler runs, so that a second real fault kills. That
// handler may read shared memory, so this signal, which Linux never sends, is blocked as a mark instead.
// Unlike a variable alone, it is reset by siglongjmp.
constexpr int markSignal = SIGSTKFLT;
std::atomic<int> markedThread = 0;

// Does what the kernel would have done had our handler never been installed.
void passOn(int number, siginfo_t* info, ucontext_t* context) {
  struct sigaction action = programAction(number).get();
  if (action.sa_handler == SIG_IGN && wasSent(*info)) return;
  const bool wasMarked = sigismember(&context->uc_sigmask, markSignal) == 1;
  const bool nested = wasMarked && markedThread == gettid() && !wasSent(*info);
  const struct sigaction byDefault = {};
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || nested) {
    systemAction(number, &byDefault, nullptr);
    if (wasSent(*info)) raise(number);
    return;  // the instruction faults again, and the core dump shows it
  }
  if ((action.sa_flags & SA_RESETHAND) != 0) programAction(number).exchange(byDefault);
  if ((action.sa_flags & SA_NODEFER) == 0 && !wasMarked) {
    markedThread = gettid();
    sigaddset(&action.sa_mask, markSignal);
  }
  sigdelset(&action.sa_mask, SIGSEGV);
  pthread_sigmask(SIG_BLOCK, &action.sa_mask, nullptr);
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(number, info, context);
  } else {
    action.sa_handler(number);
  }
  markedThread = 0;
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
  if (!handled) passOn(number, info, static_cast<ucontext_t*>(context));
}

}  // namespace

void addFaultHandler(FaultHandler handler) {
  void* shared = findInLoaded("libadsm.so.0", "adsmInternalAddFaultHandler");
  (shared != nullptr ? reinterpret_cast<void (*)(FaultHandler)>(shared) : addOwnFaultHandler)(handler);
}

void addOwnFaultHandler(FaultHandler handler) {
  void* const system = nextDefinition("sigaction");
  static std::mutex mutex;
  static std::size_t count = 0;
  const std::lock_guard lock(mutex);
  handlers.at(count).store(handler);
  if (count++ != 0) return;

  struct sigaction action = {};
  action.sa_sigaction = onSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
  systemAction = reinterpret_cast<decltype(systemAction)>(system);
  for (const int number : {SIGSEGV, SIGBUS}) {
    struct sigaction previous = {};
    systemAction(number, nullptr, &previous);
    programAction(number).exchange(previous);
  }
  owner = processId();
  aroundFork(nullptr, nullptr, [] { owner = processId(); });
  for (const int number : {SIGSEGV, SIGBUS}) systemAction(number, &action, nullptr);
}

__attribute__((no_sanitize("thread"))) bool exchangeProgramAction(int number, const struct sigaction* action,
                                                                  struct sigaction* old) {
  // A sanitizer installs its handlers before it is ready for instrumented code, such as that of std::atomic.
  if (__atomic_load_n(&systemAction, __ATOMIC_RELAXED) == nullptr) return false;
  if ((number != SIGSEGV && number != SIGBUS) || owner != processId()) return false;
  ProgramAction& stored = programAction(number);
  const struct sigaction previous = action != nullptr ? stored.exchange(*action) : stored.get();
  if (old != nullptr) *old = previous;
  return true;
}

}  // namespace adsm::os
