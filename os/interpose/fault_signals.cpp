#include "os/interpose/fault_signals.hpp"

#include <unistd.h>

#include "os/interpose/staging.hpp"
#include "os/signals.hpp"
#include "os/sparse_memory.hpp"

namespace adsm::os {
namespace {

struct SubstituteStack {
  stack_t offered{}, own{};

  ~SubstituteStack() {
    if (own.ss_sp == nullptr) return;
    const stack_t none{.ss_flags = SS_DISABLE};
    stack_t current{};
    sigaltstack(nullptr, &current);
    const bool installed = current.ss_sp == offered.ss_sp || current.ss_sp == own.ss_sp;
    if (installed && sigaltstack(&none, nullptr) != 0) return;
    unmapSparse(static_cast<std::byte*>(own.ss_sp), own.ss_size);
    own = {};
  }
};

thread_local SubstituteStack substitute;
// Unlike `substitute`, this may be read in a signal handler.
[[gnu::tls_model("initial-exec")]] thread_local bool hasSubstitute = false;

// A fault's frame, another signal's on top of it, and the two handlers.
std::size_t leastStackBytes() {
  return 2 * static_cast<std::size_t>(sysconf(_SC_MINSIGSTKSZ)) + (8 << 10);
}

}  // namespace

int setAction(int number, const struct sigaction* action, struct sigaction* old,
              int (*next)(int, const struct sigaction*, struct sigaction*)) {
  struct sigaction spared = {};
  if (action != nullptr) {
    spared = *action;
    sigdelset(&spared.sa_mask, SIGSEGV);
    action = &spared;
  }
  return exchangeProgramAction(number, action, old) ? 0 : next(number, action, old);
}

sighandler_t setHandler(int number, sighandler_t handler, unsigned flags,
                        sighandler_t (*next)(int, sighandler_t)) {
  struct sigaction action = {}, old = {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  return handler != SIG_ERR && exchangeProgramAction(number, &action, &old) ? old.sa_handler
                                                                            : next(number, handler);
}

int setSignalStack(const stack_t* stack, stack_t* old, int (*next)(const stack_t*, stack_t*)) {
  constexpr std::size_t smallestAccepted = 2048;  // Linux refuses less, and so should we
  stack_t given = stack != nullptr ? *stack : stack_t{.ss_flags = SS_DISABLE}, before{};
  const stack_t offered = given;
  const bool unfit = (given.ss_flags & SS_DISABLE) == 0 && given.ss_size >= smallestAccepted &&
                     (given.ss_size < leastStackBytes() || isGuarded(given.ss_sp));
  if (unfit && substitute.own.ss_sp == nullptr) {
    constexpr std::size_t bytes = 1 << 20;
    void* own = mapSparse(bytes);
    if (own == nullptr) return -1;
    substitute.own = {.ss_sp = own, .ss_size = bytes};
    hasSubstitute = true;
  }
  if (unfit) given = {substitute.own.ss_sp, given.ss_flags, substitute.own.ss_size};
  if (next(stack != nullptr ? &given : nullptr, &before) != 0) return -1;

  if (hasSubstitute && before.ss_sp != nullptr && before.ss_sp == substitute.own.ss_sp) {
    before = {substitute.offered.ss_sp, before.ss_flags, substitute.offered.ss_size};
  }
  if (unfit) substitute.offered = offered;
  if (old != nullptr) *old = before;
  return 0;
}

}  // namespace adsm::os
