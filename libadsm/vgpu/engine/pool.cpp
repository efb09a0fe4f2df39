#include "libadsm/vgpu/engine/pool.hpp"

#include "os/processor.hpp"
#include "os/thread_pool.hpp"

namespace adsm::vgpu {

unsigned threadCount() {
  static const unsigned count = os::usableProcessors();
  return count;
}

void runOnThreads(std::uint64_t limit, const std::function<void()>& work) {
  if (limit <= 1) return work();
  static os::ThreadPool& pool = *new os::ThreadPool("adsm-vgpu", threadCount() - 1);
  pool.run(limit, work);
}

}  // namespace adsm::vgpu
