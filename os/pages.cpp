#include "os/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace adsm::os {

std::uint64_t pageBytes() {
  static const auto bytes = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

int protectionFlags(Protection protection) {
  if (protection == Protection::none) return PROT_NONE;
  return protection == Protection::read ? PROT_READ : PROT_READ | PROT_WRITE;
}

void* reserveAddresses(void* address, std::uint64_t bytes, bool replace) {
  // A plain hint is taken whenever the addresses are free, on every kernel and under every sanitizer.
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (replace ? MAP_FIXED : 0);
  void* reserved = mmap(address, bytes, PROT_NONE, flags, -1, 0);
  return reserved == MAP_FAILED ? nullptr : reserved;
}

bool makeHugePage(void* frame) {
  constexpr int collapse = 25;  // MADV_COLLAPSE, from Linux 6.1 on, which older headers lack
  // Linux collapses only a frame that already holds a page; reading shared memory gives it one.
  return madvise(frame, pageBytes(), MADV_POPULATE_READ) == 0 && madvise(frame, hugePageBytes, collapse) == 0;
}

}  // namespace adsm::os
