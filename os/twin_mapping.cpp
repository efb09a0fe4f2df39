#include "os/twin_mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "os/sparse_memory.hpp"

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
OpenFile mapShared(std::byte* address, std::uint64_t bytes) {
  constexpr int access = PROT_READ | PROT_WRITE, flags = MAP_SHARED | MAP_FIXED | MAP_NORESERVE;
  // Sizing a file past ulimit -f would kill the process. A file is preferred, since strict overcommit charges
  // it by the page.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) {
    map(address, bytes, access, flags | MAP_ANONYMOUS, -1);
    return {};
  }
  const int file = memfd_create("adsm", MFD_CLOEXEC);
  require(file >= 0, "memfd_create");
  const bool mapped = ftruncate(file, static_cast<off_t>(bytes)) == 0 &&
                      mmap(address, bytes, access, flags, file, 0) != MAP_FAILED;
  // A closed standard stream stays closed: what the program wrote there would land in its memory.
  const int kept = mapped ? fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
  close(file);
  require(mapped, "mmap");
  return OpenFile::of(kept);
}

}  // namespace

TwinMapping::TwinMapping(std::uint64_t bytes, std::byte* reserved)
    : bytes_(bytes), reservedBytes_((reserved != nullptr ? 1 : 2) * bytes + hugePageBytes) {
  reservation_ = static_cast<std::byte*>(reserveAddresses(nullptr, reservedBytes_));
  require(reservation_ != nullptr, "mmap");
  open_ = reservation_ + -reinterpret_cast<std::uintptr_t>(reservation_) % hugePageBytes;
  guarded_ = reserved != nullptr ? reserved : open_ + bytes;
  file_ = mapShared(open_, bytes);
  // Dumping shared memory populates it, so a crash would first fill the machine's memory with zeros.
  madvise(open_, bytes, MADV_DONTDUMP);
  if (reserved == nullptr) share(0, bytes, Protection::none);
}

TwinMapping::~TwinMapping() {
  munmap(reservation_, reservedBytes_);
  file_.close();
}

std::optional<FilePages> TwinMapping::describe(std::uint64_t offset, std::uint64_t bytes) const {
  return file_.isStillOpen() ? std::optional(FilePages{file_, offset, bytes}) : std::nullopt;
}

// The second mapping starts with the first one's protection, and must never allow more than was asked.
void TwinMapping::share(std::uint64_t offset, std::uint64_t bytes, Protection protection) {
  require(mprotect(open_ + offset, bytes, protectionFlags(protection)) == 0, "mprotect");
  const void* mirrored = mremap(open_ + offset, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, guarded_ + offset);
  require(mprotect(open_ + offset, bytes, PROT_READ | PROT_WRITE) == 0, "mprotect");
  require(mirrored != MAP_FAILED, "mremap");
}

void TwinMapping::makePrivate(std::uint64_t offset, std::uint64_t bytes) {
  require(mapSparseAt(guarded_ + offset, bytes), "mmap");
}

bool TwinMapping::protect(std::uint64_t offset, std::uint64_t bytes, Protection protection) {
  const bool done = mprotect(guarded_ + offset, bytes, protectionFlags(protection)) == 0;
  require(done || errno == ENOMEM, "mprotect");
  return done;
}

void TwinMapping::punch(std::uint64_t offset, std::uint64_t bytes) {
  if (disowned_) return makePrivate(offset, bytes);
  require(madvise(open_ + offset, bytes, MADV_REMOVE) == 0, "madvise");
}

bool TwinMapping::makeHuge(std::uint64_t offset) {
  return makeHugePage(open_ + offset);
}

void TwinMapping::mapNow(std::uint64_t offset, std::uint64_t bytes) {
  madvise(guarded_ + offset, bytes, MADV_POPULATE_WRITE);
}

void TwinMapping::disown(std::uint64_t offset, std::uint64_t bytes, std::byte* replacement) {
  // The file and the open view would keep the parent's memory alive.
  file_.close();
  if (!std::exchange(disowned_, true)) require(reserveAddresses(open_, bytes_, true) != nullptr, "mmap");
  if (replacement == nullptr)
    return require(reserveAddresses(guarded_ + offset, bytes, true) != nullptr, "mmap");
  require(mremap(replacement, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, guarded_ + offset) != MAP_FAILED,
          "mremap");
}

}  // namespace adsm::os
