#include "os/file_pages.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstddef>
#include <string>

#include "os/pages.hpp"

namespace adsm::os {
namespace {

bool isSameFile(const struct stat& status, const OpenFile& file) {
  return status.st_dev == file.device && status.st_ino == file.inode;
}

bool refersTo(int descriptor, const OpenFile& file) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && isSameFile(status, file);
}

void* mapAligned(int descriptor, const FilePages& pages) {
  auto* room = static_cast<std::byte*>(reserveAddresses(nullptr, pages.bytes + hugePageBytes));
  if (room == nullptr) return nullptr;
  const std::uint64_t before = (pages.offset - reinterpret_cast<std::uintptr_t>(room)) % hugePageBytes;
  if (mmap(room + before, pages.bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor,
           static_cast<off_t>(pages.offset)) == MAP_FAILED) {
    munmap(room, pages.bytes + hugePageBytes);
    return nullptr;
  }
  if (before != 0) munmap(room, before);
  munmap(room + before + pages.bytes, hugePageBytes - before);
  madvise(room + before, pages.bytes, MADV_DONTDUMP);
  madvise(room + before, pages.bytes, MADV_DONTFORK);
  return room + before;
}

}  // namespace

OpenFile OpenFile::of(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return {getpid(), descriptor, status.st_dev, status.st_ino};
}

bool OpenFile::isStillOpen() const {
  return refersTo(static_cast<int>(descriptor), *this);
}

void OpenFile::close() {
  if (isStillOpen()) ::close(static_cast<int>(descriptor));
  descriptor = -1;
}

void* mapFilePages(const FilePages& pages) {
  const std::string path =
      "/proc/" + std::to_string(pages.file.process) + "/fd/" + std::to_string(pages.file.descriptor);
  // In another PID namespace that is some other process's file, which must not even be opened.
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !isSameFile(status, pages.file)) return nullptr;
  const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  void* address = refersTo(descriptor, pages.file) ? mapAligned(descriptor, pages) : nullptr;
  close(descriptor);
  return address;
}

void populate(void* address, std::uint64_t bytes) {
  const std::uint64_t before = reinterpret_cast<std::uintptr_t>(address) % pageBytes();
  madvise(static_cast<std::byte*>(address) - before, before + bytes, MADV_POPULATE_WRITE);
}

void unmapFilePages(void* address, const FilePages& pages) {
  munmap(address, pages.bytes);
}

}  // namespace adsm::os
