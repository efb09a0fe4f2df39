#include "os/twin_mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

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

}  // namespace

TwinMapping::TwinMapping(std::uint64_t bytes) : bytes_(bytes) {
  const int file = memfd_create("adsm", MFD_CLOEXEC);
  require(file >= 0, "memfd_create");
  try {
    require(ftruncate(file, static_cast<off_t>(bytes)) == 0, "ftruncate");
    reservation_ = static_cast<std::byte*>(reserveAddresses(nullptr, 2 * bytes + hugePageBytes));
    require(reservation_ != nullptr, "mmap");
    std::byte* aligned = reservation_ + -reinterpret_cast<std::uintptr_t>(reservation_) % hugePageBytes;
    guarded_ = map(aligned, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED | MAP_NORESERVE, file);
    open_ = map(aligned + bytes, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_NORESERVE, file);
  } catch (...) {
    close(file);
    throw;
  }
  // The mappings keep the memory alive, so a program that closes every descriptor does no harm.
  close(file);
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
  require(madvise(open_ + offset, bytes, MADV_REMOVE) == 0, "madvise");
}

bool TwinMapping::makeHuge(std::uint64_t offset) {
  return makeHugePage(open_ + offset);
}

void TwinMapping::disown() {
  require(reserveAddresses(guarded_, 2 * bytes_, true) != nullptr, "mmap");
}

}  // namespace adsm::os
