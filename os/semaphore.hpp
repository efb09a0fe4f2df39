#pragma once

#include <semaphore.h>
#include <time.h>

#include <cerrno>

namespace adsm::os {

// A semaphore that a signal handler may post and wait on: both come down to a futex, with no lock or
// allocation. A waiter may destroy it as soon as its wait returns.
class Semaphore {
 public:
  Semaphore() { sem_init(&semaphore_, 0, 0); }
  ~Semaphore() { sem_destroy(&semaphore_); }
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  void post() { sem_post(&semaphore_); }

  void wait() {
    while (sem_wait(&semaphore_) != 0) {
    }
  }

  // False if the time ran out.
  bool waitFor(int seconds) {
    timespec deadline{};
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += seconds;
    while (sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &deadline) != 0) {
      if (errno == ETIMEDOUT) return false;
    }
    return true;
  }

 private:
  sem_t semaphore_{};
};

}  // namespace adsm::os
