#pragma once

#include <cstddef>
#include <cstdint>

#include "os/file_pages.hpp"
#include "os/pages.hpp"

namespace adsm::os {

// Sparse memory that is mapped twice, both times aligned to a huge page: a guarded view, which starts with no
// access, and an open one, which is always writable. Offsets and sizes are multiples of the page size.
class TwinMapping {
 public:
  // Throws std::system_error. If the caller has `reserved` the guarded view's addresses, they are left as
  // they are until `share`.
  explicit TwinMapping(std::uint64_t bytes, std::byte* reserved = nullptr);
  ~TwinMapping();
  TwinMapping(const TwinMapping&) = delete;
  TwinMapping& operator=(const TwinMapping&) = delete;

  std::byte* guardedView() const { return guarded_; }
  std::byte* openView() const { return open_; }
  // For another process to map. Nothing if the memory has no file, or the program has closed it.
  std::optional<FilePages> describe(std::uint64_t offset, std::uint64_t bytes) const;

  // Put the memory, or private zeros, in place of whatever a part of the guarded view shows.
  void share(std::uint64_t offset, std::uint64_t bytes, Protection protection);
  void makePrivate(std::uint64_t offset, std::uint64_t bytes);

  // False if the process has too many mappings. Protecting everything with `none` always works.
  bool protect(std::uint64_t offset, std::uint64_t bytes, Protection protection);
  // Gives the pages back to the system; they read as zero afterwards.
  void punch(std::uint64_t offset, std::uint64_t bytes);
  // Populates one aligned huge page, keeping its content. False where the system cannot.
  bool makeHuge(std::uint64_t offset);
  // Protecting a part of a huge page breaks up its entry in the guarded view. This joins it, once all is
  // readable.
  void mendHuge(std::uint64_t offset) { makeHugePage(guarded_ + offset); }
  void mapNow(std::uint64_t offset, std::uint64_t bytes);  // writable pages of the guarded view; only a hint

  // For a forked child: cuts a part of the guarded view off from the memory. In its place come the pages of
  // `replacement`, which is private memory; with none, addresses that fault.
  void disown(std::uint64_t offset, std::uint64_t bytes, std::byte* replacement);

 private:
  std::uint64_t bytes_, reservedBytes_;
  OpenFile file_;
  bool disowned_ = false;
  std::byte *reservation_ = nullptr, *guarded_ = nullptr, *open_ = nullptr;
};

}  // namespace adsm::os
