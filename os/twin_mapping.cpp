#include "os/twin_mapping.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace adsm::os {
namespace {

void require(bool success, const char* call) {
  if (!success) throw std::system_error(errno, std::generic_category(), call);
}

std::byte* map(void* address, std::uint64_t bytes, int protection, int flags, int file) {
  void* mapped = mmap(address, bytes, protection, flags, file, 0);
  require(mapped != MAP_FAILED, "mmap");
  return static_cast<std::byte*>(mapped);
}

// The mappings keep the memory alive, so a program that closes every descriptor does no harm.
void mapShared(std::byte* address, std::uint64_t bytes) {
  constexpr int access = PROT_READ | PROT_WRITE, flags = MAP_SHARED | MAP_FIXED | MAP_NORESERVE;
  // Sizing a file past ulimit -f would kill the process. A file is preferred, since strict overcommit charges
  // it by the page.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) {
    map(address, bytes, access, flags | MAP_ANONYMOUS, -1);
    return;
  }
  const int file = memfd_create("adsm", MFD_CLOEXEC);
  require(file >= 0, "memfd_create");
  const bool mapped = ftruncate(file, static_cast<off_t>(bytes)) == 0 &&
                      mmap(address, bytes, access, flags, file, 0) != MAP_FAILED;
  close(file);
  require(mapped, "mmap");
}

// Maps shared pages a second time.
void mirror(std::byte* from, std::byte* to, std::uint64_t bytes) {
  require(mremap(from, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to) != MAP_FAILED, "mremap");
}

}  // namespace

TwinMapping::TwinMapping(std::uint64_t bytes) : bytes_(bytes) {
  reservation_ = static_cast<std::byte*>(reserveAddresses(nullptr, 2 * bytes + hugePageBytes));
  require(reservation_ != nullptr, "mmap");
  guarded_ = reservation_ + -reinterpret_cast<std::uintptr_t>(reservation_) % hugePageBytes;
  open_ = guarded_ + bytes;
  mapShared(open_, bytes);
  mirror(open_, guarded_, bytes);
  protect(0, bytes, Protection::none);
  // Dumping shared memory populates it, so a crash would first fill the machine's memory with zeros.
  madvise(guarded_, 2 * bytes, MADV_DONTDUMP);
}

TwinMapping::~TwinMapping() {
  munmap(reservation_, 2 * bytes_ + hugePageBytes);
}

bool TwinMapping::protect(std::uint64_t offset, std::uint64_t bytes, Protection protection) {
  const bool done = mprotect(guarded_ + offset, bytes, protectionFlags(protection)) == 0;
  require(done || errno == ENOMEM, "mprotect");
  return done;
}

void TwinMapping::punch(std::uint64_t offset, std::uint64_t bytes) {
  if (disowned_) {
    map(guarded_ + offset, bytes, PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1);
    return;
  }
  require(madvise(open_ + offset, bytes, MADV_REMOVE) == 0, "madvise");
}

bool TwinMapping::makeHuge(std::uint64_t offset) {
  return makeHugePage(open_ + offset);
}

void TwinMapping::disown(std::uint64_t offset, std::uint64_t bytes, std::byte* replacement) {
  // The open view would keep the parent's memory alive.
  if (!std::exchange(disowned_, true)) require(reserveAddresses(open_, bytes_, true) != nullptr, "mmap");
  if (replacement == nullptr)
    return require(reserveAddresses(guarded_ + offset, bytes, true) != nullptr, "mmap");
  require(mremap(replacement, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, guarded_ + offset) != MAP_FAILED,
          "mremap");
}

}  // namespace adsm::os
