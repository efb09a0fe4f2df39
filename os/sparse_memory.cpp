#include "os/sparse_memory.hpp"

#include <sys/mman.h>

namespace adsm::os {

constexpr int sparse = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

std::byte* mapSparse(std::uint64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, sparse, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  madvise(start, bytes, MADV_DONTDUMP);
  return static_cast<std::byte*>(start);
}

bool mapSparseAt(std::byte* start, std::uint64_t bytes) {
  return mmap(start, bytes, PROT_READ | PROT_WRITE, sparse | MAP_FIXED, -1, 0) != MAP_FAILED;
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
