#include "os/sparse_memory.hpp"

#include <sys/mman.h>

namespace adsm::os {

std::byte* mapSparse(std::uint64_t bytes) {
  void* start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start != MAP_FAILED ? static_cast<std::byte*>(start) : nullptr;
}

void unmapSparse(std::byte* start, std::uint64_t bytes) {
  munmap(start, bytes);
}

void discard(void* start, std::uint64_t bytes) {
  madvise(start, bytes, MADV_DONTNEED);
}

void preferHugePages(void* start, std::uint64_t bytes) {
  madvise(start, bytes, MADV_HUGEPAGE);
}

}  // namespace adsm::os
