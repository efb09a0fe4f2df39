// Sleeping on a word. Unlike libc's waits these are safe in a signal handler, and no cancellation points.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdint>
#include <ctime>
#include <mutex>

namespace adsm::os {

// False if the word still has that value after so many seconds; 0 is no limit.
inline bool sleepWhile(const std::atomic<std::uint32_t>& word, std::uint32_t value, int seconds = 0) {
  timespec deadline{};
  clock_gettime(CLOCK_MONOTONIC, &deadline);
  deadline.tv_sec += seconds;
  while (word.load() == value) {
    const long result = syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, value,
                                seconds != 0 ? &deadline : nullptr, nullptr, FUTEX_BITSET_MATCH_ANY);
    if (result != 0 && errno == ETIMEDOUT) return false;
  }
  return true;
}

inline void wakeAll(const std::atomic<std::uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

// For a word in memory that processes share. The nap may end early.
inline void napWhile(const std::atomic<std::uint32_t>& word, std::uint32_t value,
                     std::chrono::nanoseconds most) {
  const timespec time{most / std::chrono::seconds(1), (most % std::chrono::seconds(1)).count()};
  syscall(SYS_futex, &word, FUTEX_WAIT, value, &time);
}

inline void wakeNappers(const std::atomic<std::uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
}

// glibc records the owner of every kind of mutex.
inline bool isHeldByThisThread(std::mutex& mutex) {
  const int owner = __atomic_load_n(&mutex.native_handle()->__data.__owner, __ATOMIC_RELAXED);
  return owner != 0 && owner == gettid();
}

}  // namespace adsm::os
