#include "libadsm/vgpu/engine/pool.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "os/process.hpp"
#include "os/processor.hpp"

namespace adsm::vgpu {
namespace {

struct Job {
  const std::function<void()>& work;
  std::uint64_t vacancies;
  unsigned running = 0;
};

class Pool {
 public:
  Pool() {
    for (unsigned i = 1; i < threadCount(); ++i) os::startServiceThread("adsm-vgpu", [this] { serve(); });
  }

  void run(Job& job) {
    std::unique_lock lock(mutex_);
    jobs_.push_back(&job);
    const std::uint64_t wanted = job.vacancies;
    lock.unlock();
    for (std::uint64_t i = 0; i < wanted; ++i) posted_.notify_one();
    job.work();
    lock.lock();
    std::erase(jobs_, &job);
    left_.wait(lock, [&] { return job.running == 0; });
  }

 private:
  [[noreturn]] void serve() {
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

  std::mutex mutex_;
  std::condition_variable posted_, left_;
  std::vector<Job*> jobs_;  // that have vacancies
};

}  // namespace

unsigned threadCount() {
  static const unsigned count = os::usableProcessors();
  return count;
}

void runOnThreads(std::uint64_t limit, const std::function<void()>& work) {
  limit = std::min<std::uint64_t>(limit, threadCount());
  if (limit <= 1) return work();
  static Pool& pool = *new Pool;
  Job job{work, limit - 1};
  pool.run(job);
}

}  // namespace adsm::vgpu
