// The interposed calls' part in keeping faults deliverable. `next` is libc's own function.
#pragma once

#include <signal.h>

namespace adsm::os {

// A copy of a signal mask that does not block SIGSEGV: Linux kills a thread that faults with it blocked.
class SparingFaults {
 public:
  explicit SparingFaults(const sigset_t* mask, int how = SIG_BLOCK) : present_(mask != nullptr) {
    if (!present_) return;
    mask_ = *mask;
    if (how != SIG_UNBLOCK) sigdelset(&mask_, SIGSEGV);
  }
  operator const sigset_t*() const { return present_ ? &mask_ : nullptr; }

 private:
  sigset_t mask_;
  bool present_;
};

int setAction(int number, const struct sigaction* action, struct sigaction* old,
              int (*next)(int, const struct sigaction*, struct sigaction*));
sighandler_t setHandler(int number, sighandler_t handler, unsigned flags,
                        sighandler_t (*next)(int, sighandler_t));
// Installs a stack of its own in place of one that is too small for a fault, or lies in shared memory.
int setSignalStack(const stack_t* stack, stack_t* old, int (*next)(const stack_t*, stack_t*));

}  // namespace adsm::os
