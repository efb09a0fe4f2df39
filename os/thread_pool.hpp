#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

namespace adsm::os {

// Threads that help a caller with work that it could also do alone. They are never joined, so the process may
// exit at any time, and a pool must never be destroyed. Any thread may use it.
class ThreadPool {
 public:
  // Each thread calls `setUp` before it takes any work.
  ThreadPool(const char* name, unsigned threads, const std::function<void()>& setUp = [] {});

  // Calls `work` here, and on each thread of the pool that is free before that call returns, up to `limit`
  // calls in all. Returns when all have returned. `work` must not throw.
  void run(std::uint64_t limit, const std::function<void()>& work);

 private:
  struct Job {
    const std::function<void()>& work;
    std::uint64_t vacancies;
    unsigned running = 0;
  };
  [[noreturn]] void serve();

  unsigned threads_;
  std::mutex mutex_;
  std::condition_variable posted_, left_;
  std::vector<Job*> jobs_;  // that have vacancies
};

}  // namespace adsm::os
