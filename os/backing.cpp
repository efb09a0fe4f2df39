#include "os/backing.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

namespace adsm::os::backing {
namespace {

void* pointer(std::uint64_t address) {
  return reinterpret_cast<void*>(address);
}

std::uint64_t roundDown(std::uint64_t value, std::uint64_t unit) {
  return value / unit * unit;
}

std::uint64_t roundUp(std::uint64_t value, std::uint64_t unit) {
  return roundDown(value + unit - 1, unit);
}

bool populate(std::uint64_t address, std::uint64_t bytes, Protection access) {
  const std::uint64_t first = roundDown(address, pageBytes());
  return madvise(pointer(first), address + bytes - first,
                 access == Protection::read ? MADV_POPULATE_READ : MADV_POPULATE_WRITE) == 0;
}

// The first page of the range that has no page table entry, or 0. Where Linux does not say, there is none.
std::uint64_t firstAbsentPage(std::uint64_t address, std::uint64_t bytes) {
  static const int pageMap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  constexpr std::uint64_t presentOrSwapped = std::uint64_t{3} << 62;
  const std::uint64_t first = address / pageBytes();
  std::vector<std::uint64_t> entries(roundUp(address + bytes, pageBytes()) / pageBytes() - first);
  const auto length = static_cast<ssize_t>(entries.size() * sizeof entries[0]);
  if (pread(pageMap, entries.data(), length, static_cast<off_t>(first * sizeof entries[0])) != length)
    return 0;
  const auto absent =
      std::ranges::find_if(entries, [](auto entry) { return (entry & presentOrSwapped) == 0; });
  return absent == entries.end() ? 0 : (first + (absent - entries.begin())) * pageBytes();
}

// Whether touching one page of this frame brings in all of it.
bool mapsAsHugePage(std::uint64_t frame) {
  return populate(frame, 1, Protection::read) && firstAbsentPage(frame, hugePageBytes) == 0;
}

}  // namespace

std::uint64_t addressSpaceBytes() {
  return std::bit_ceil(reinterpret_cast<std::uint64_t>(program_invocation_name));  // it is on the first stack
}

Reserved reserve(std::uint64_t address, std::uint64_t bytes) {
  void* got = reserveAddresses(pointer(address), bytes);
  if (got == nullptr) return Reserved::overLimit;
  if (got == pointer(address)) return Reserved::done;
  munmap(got, bytes);
  return Reserved::inUse;
}

bool reserveAgain(std::uint64_t address, std::uint64_t bytes) {
  return reserveAddresses(pointer(address), bytes, true) != nullptr;
}

void release(std::uint64_t address, std::uint64_t bytes) {
  munmap(pointer(address), bytes);
}

bool protect(std::uint64_t address, std::uint64_t bytes, Protection access) {
  return mprotect(pointer(address), bytes, protectionFlags(access)) == 0;
}

void preferHugePages(std::uint64_t address, std::uint64_t bytes) {
  const std::uint64_t huge = hugePageBytes;
  for (std::uint64_t frame = roundUp(address, huge); frame + huge <= address + bytes; frame += huge) {
    if (!makeHugePage(pointer(frame))) return;
  }
}

bool allows(const void* start, std::size_t bytes, Protection access) {
  static const bool canAsk = madvise(nullptr, 0, MADV_POPULATE_READ) == 0;
  return !canAsk || bytes == 0 || populate(reinterpret_cast<std::uint64_t>(start), bytes, access);
}

bool File::grow(std::uint64_t bytes) {
  if (bytes <= bytes_) return true;
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) return false;  // trying would kill
  if (descriptor_ < 0) descriptor_ = memfd_create("adsm-virtual-gpu", MFD_CLOEXEC);
  if (ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) return false;
  bytes_ = bytes;
  return true;
}

bool File::map(std::uint64_t offset, std::uint64_t address, std::uint64_t bytes, Protection access) const {
  return mmap(pointer(address), bytes, protectionFlags(access), MAP_SHARED | MAP_FIXED, descriptor_,
              static_cast<off_t>(offset)) != MAP_FAILED;
}

void File::discard(std::uint64_t offset, std::uint64_t bytes) const {
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(bytes));
}

Witness::Witness(const void* start, std::size_t bytes)
    : start_(roundDown(reinterpret_cast<std::uint64_t>(start), pageBytes())),
      bytes_(roundUp(reinterpret_cast<std::uint64_t>(start) + bytes, pageBytes()) - start_),
      view_(start_) {
  // An old size of 0 asks for a second mapping, which only shared memory can have.
  void* second = mremap(pointer(start_), 0, bytes_, MREMAP_MAYMOVE);
  if (second == MAP_FAILED) return;
  const std::uint64_t huge = hugePageBytes;
  void* area = reserveAddresses(nullptr, bytes_ + huge);
  if (area == nullptr) {
    munmap(second, bytes_);
    return;
  }
  area_ = reinterpret_cast<std::uint64_t>(area);
  const std::uint64_t view = area_ + (start_ - area_) % huge;  // so that huge pages map as such
  if (mremap(second, bytes_, bytes_, MREMAP_MAYMOVE | MREMAP_FIXED, pointer(view)) == MAP_FAILED) {
    munmap(second, bytes_);
    return;
  }
  view_ = view;
  for (std::uint64_t frame = roundUp(view_, huge); frame + huge <= view_ + bytes_; frame += huge) {
    if (!mapsAsHugePage(frame)) wereSmall_.push_back(frame);
  }
  populate(view_, bytes_, Protection::read);
}

Witness::~Witness() {
  if (area_ != 0) release(area_, bytes_ + hugePageBytes);
}

// Gathering small pages into a huge one also empties the view, but a real pin would have prevented it
// harmlessly.
bool Witness::becameHuge(std::uint64_t address) const {
  const std::uint64_t frame = roundDown(address, hugePageBytes);
  return std::ranges::binary_search(wereSmall_, frame) && mapsAsHugePage(frame);
}

bool Witness::lostPages(const void* start, std::size_t bytes) const {
  const std::uint64_t address = view_ + (reinterpret_cast<std::uint64_t>(start) - start_);
  while (const std::uint64_t absent = firstAbsentPage(address, bytes)) {
    if (!becameHuge(absent)) return true;
  }
  return false;
}

bool Witness::showsOtherBytes(const void* start, std::size_t bytes) const {
  const auto* theirs = static_cast<const unsigned char*>(start);
  const auto* ours = theirs + (view_ - start_);
  if (std::memcmp(theirs, ours, bytes) == 0) return false;
  // A byte that another thread is writing differs only now and then.
  const auto staysDifferent = [](const volatile unsigned char& one, const volatile unsigned char& other) {
    for (int attempt = 0; attempt < 1 << 20; ++attempt) {
      if (one == other) return false;
    }
    return true;
  };
  for (std::size_t index = 0; index < bytes; ++index) {
    if (staysDifferent(theirs[index], ours[index])) return true;
  }
  return false;
}

}  // namespace adsm::os::backing
