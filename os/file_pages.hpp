// Pages of a file that one process holds open, and that another process of the same user maps through /proc.
#pragma once

#include <cstdint>
#include <optional>

namespace adsm::os {

// A descriptor's number may be reused, so the file's identity goes with it.
struct OpenFile {
  std::int64_t process = 0, descriptor = -1;
  std::uint64_t device = 0, inode = 0;

  static OpenFile of(int descriptor);
  bool isStillOpen() const;  // in this process: a program may close every descriptor
  void close();
};

struct FilePages {
  OpenFile file;
  std::uint64_t offset = 0, bytes = 0;
};

// For reading and writing, with the pages placed in huge pages as they are in the file. Null on failure.
void* mapFilePages(const FilePages& pages);
void unmapFilePages(void* address, const FilePages& pages);
// Takes the page faults of a mapped range in one go. A hint: older systems do nothing.
void populate(void* address, std::uint64_t bytes);

}  // namespace adsm::os
