// Pages at addresses of the caller's choosing, for memory that stands in for a device's. Sizes and addresses
// are multiples of the page size unless said otherwise. A call that returns false has changed nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "os/pages.hpp"

namespace adsm::os::backing {

std::uint64_t addressSpaceBytes();  // the power of two above every address that a process gets by default

enum class Reserved : std::uint8_t { done, inUse, overLimit };
// Takes these addresses, with no access, and never over a mapping.
Reserved reserve(std::uint64_t address, std::uint64_t bytes);
bool reserveAgain(std::uint64_t address, std::uint64_t bytes);  // drops what the caller mapped there
void release(std::uint64_t address, std::uint64_t bytes);
bool protect(std::uint64_t address, std::uint64_t bytes, Protection access);

// Backs the whole huge pages in this writable mapping of a File with huge pages, where Linux can.
void preferHugePages(std::uint64_t address, std::uint64_t bytes);

// Whether touching these bytes (any range) would go without a fault. It populates them. Before Linux 5.14 the
// answer is always yes.
bool allows(const void* start, std::size_t bytes, Protection access);

// Memory that can be mapped any number of times, for the life of the process. It reads as zero.
class File {
 public:
  bool grow(std::uint64_t bytes);
  bool map(std::uint64_t offset, std::uint64_t address, std::uint64_t bytes,
           Protection access) const;  // if reserved
  void discard(std::uint64_t offset, std::uint64_t bytes) const;

 private:
  int descriptor_ = -1;
  std::uint64_t bytes_ = 0;
};

// Notices when the pages behind a populated range (any range) are replaced, as a pin on them would not. For
// shared memory it keeps a mapping of its own: a punched hole empties that too, and nobody else fills it
// again.
class Witness {
 public:
  Witness(const void* start, std::size_t bytes);
  ~Witness();
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;

  // Both are about a part of the range.
  bool lostPages(const void* start, std::size_t bytes) const;
  bool showsOtherBytes(const void* start, std::size_t bytes) const;

 private:
  bool becameHuge(std::uint64_t address) const;

  std::uint64_t start_, bytes_;
  std::uint64_t view_;                    // where the witness sees start_; start_ itself for private memory
  std::uint64_t area_ = 0;                // the addresses that hold the view
  std::vector<std::uint64_t> wereSmall_;  // huge-page frames of the view that began as small pages
};

}  // namespace adsm::os::backing
