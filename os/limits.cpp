#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "os/process.hpp"

extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_init();

namespace adsm::os {

std::uint64_t memoryAndSwapBytes() {
  struct sysinfo info = {};
  sysinfo(&info);
  return (std::uint64_t{info.totalram} + info.totalswap) * info.mem_unit;
}

bool underThreadSanitizer() {
  return __tsan_init != nullptr;
}

std::uint64_t addressSpaceLimit() {
  if (underThreadSanitizer()) return std::uint64_t{128} << 30;
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur;
}

}  // namespace adsm::os
