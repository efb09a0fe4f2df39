#include "os/twin_mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace adsm::os {
namespace {

constexpr int adviceCollapse = 25;  // MADV_COLLAPSE, from Linux 6.1 on
constexpr int reserveOnly = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

void require(bool success, const char* call) {
  if (!success) throw std::system_error(errno, std::generic_category(), call);
}

std::byte* map(void* address, std::uint64_t bytes, int protection, int flags, int file) {
  void* mapped = mmap(address, bytes, protection, flags, file, 0);
  require(mapped != MAP_FAILED, "mmap");
  return static_cast<std::byte*>(mapped);
}

}  // namespace

std::uint64_t pageBytes() {
  static const auto bytes = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

TwinMapping::TwinMapping(std::uint64_t bytes) : bytes_(bytes) {
  const int file = memfd_create("adsm", MFD_CLOEXEC);
  require(file >= 0, "memfd_create");
  try {
    require(ftruncate(file, static_cast<off_t>(bytes)) == 0, "ftruncate");
    reservation_ = map(nullptr, 2 * bytes + hugePageBytes, PROT_NONE, reserveOnly, -1);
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
  const int flags = protection == Protection::none   ? PROT_NONE
                    : protection == Protection::read ? PROT_READ
                                                     : PROT_READ | PROT_WRITE;
  const bool done = mprotect(guarded_ + offset, bytes, flags) == 0;
  require(done || errno == ENOMEM, "mprotect");
  return done;
}

void TwinMapping::punch(std::uint64_t offset, std::uint64_t bytes) {
  require(madvise(open_ + offset, bytes, MADV_REMOVE) == 0, "madvise");
}

bool TwinMapping::makeHuge(std::uint64_t offset) {
  // The kernel collapses only a range that has a page already; reading shared memory gives it one.
  [[maybe_unused]] const std::byte first = *static_cast<volatile std::byte*>(open_ + offset);
  return madvise(open_ + offset, hugePageBytes, adviceCollapse) == 0;
}

void TwinMapping::disown() {
  map(guarded_, 2 * bytes_, PROT_NONE, reserveOnly | MAP_FIXED, -1);
}

}  // namespace adsm::os
