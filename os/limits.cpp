#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "os/process.hpp"

namespace adsm::os {

std::uint64_t memoryAndSwapBytes() {
  struct sysinfo info = {};
  sysinfo(&info);
  return (std::uint64_t{info.totalram} + info.totalswap) * info.mem_unit;
}

std::uint64_t addressSpaceLimit() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur;
}

}  // namespace adsm::os
