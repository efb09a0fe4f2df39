#include "os/thread_pool.hpp"

#include <algorithm>

#include "os/process.hpp"

namespace adsm::os {

ThreadPool::ThreadPool(const char* name, unsigned threads, const std::function<void()>& setUp)
    : threads_(threads) {
  for (unsigned thread = 0; thread < threads; ++thread) {
    startServiceThread(name, [this, setUp] {
      setUp();
      serve();
    });
  }
}

void ThreadPool::run(std::uint64_t limit, const std::function<void()>& work) {
  if (limit <= 1 || threads_ == 0) return work();
  const std::uint64_t wanted = std::min<std::uint64_t>(limit - 1, threads_);
  Job job{work, wanted};
  std::unique_lock lock(mutex_);
  jobs_.push_back(&job);
  lock.unlock();
  for (std::uint64_t woken = 0; woken < wanted; ++woken) posted_.notify_one();
  work();
  lock.lock();
  std::erase(jobs_, &job);
  left_.wait(lock, [&] { return job.running == 0; });
}

void ThreadPool::serve() {
  for (std::unique_lock lock(mutex_);;) {
    posted_.wait(lock, [&] { return !jobs_.empty(); });
    Job& job = **std::ranges::min_element(jobs_, {}, &Job::running);
    ++job.running;
    if (--job.vacancies == 0) std::erase(jobs_, &job);
    lock.unlock();
    job.work();
    lock.lock();
    if (--job.running == 0) left_.notify_all();
  }
}

}  // namespace adsm::os
