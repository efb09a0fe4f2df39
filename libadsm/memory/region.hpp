// The directory: for each allocation, who holds a valid copy of each byte. Used under the runtime's lock.
#pragma once

#include <adsm/adsm.h>

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "libadsm/memory/holders.hpp"
#include "libadsm/memory/range_map.hpp"
#include "libadsm/memory/uses.hpp"
#include "libadsm/transfer/layout.hpp"
#include "os/twin_mapping.hpp"

namespace adsm::memory {

struct Story;

// An allocation with pages of its own. Two rules tie it to the arena's protections:
// a readable page is held by the host and has no download queued, and
// a writable page is held by the host alone and has no queued use at all.
struct Region {
  enum class Kind : std::uint8_t {
    shared,      // the protocol looks after it
    deviceOnly,  // the host is not expected to touch it, so the protocol is not told of it
  };
  // See adsmLend. The host holds all of a lent region, and holds it alone if the loan allows writes.
  struct Loan {
    adsmLoanCallback change = nullptr;
    void* user = nullptr;
    int access = 0;
    RangeSet zeros{};  // never written, unless by a borrower

    bool allowsWrites() const { return access == adsmAccessReadWrite; }
  };
  static constexpr int noHome = -1;

  Range bytes;
  Range reserved;  // its pages, and a guard page if they leave no byte to spare
  Kind kind = Kind::shared;
  HolderMap holders;
  RangeMap<int> homes{noHome};  // the device that last used each byte
  Uses uses;
  Fence signalling;           // its latest kernel that may expect to talk to the CPU while it runs
  std::uint64_t version = 0;  // changes whenever its content may
  Layout layout;
  std::shared_ptr<Story> story;  // if there is a trace
  Loan loan;
  bool hasHostPages = false;
  bool freed = false;  // but queued work may still use it

  Range pages() const { return bytes.roundedOut(os::pageBytes()); }
};

class Directory {
 public:
  std::uint64_t version() const { return version_; }  // changes when a region comes, grows or goes
  void advanceVersion() { ++version_; }
  Region& add(Region region) {
    ++version_;
    return regions_.emplace(region.reserved.end, std::move(region)).first->second;
  }
  void remove(const Region& region) {
    ++version_;
    regions_.erase(region.reserved.end);
  }
  void extend(Region& region, std::uint64_t reservedEnd) {
    ++version_;
    auto entry = regions_.extract(std::exchange(region.reserved.end, reservedEnd));
    entry.key() = reservedEnd;
    regions_.insert(std::move(entry));
  }

  // The live region with this address in its pages.
  Region* find(std::uint64_t address) {
    const auto found = regions_.upper_bound(address);
    const bool live =
        found != regions_.end() && !found->second.freed && found->second.pages().contains(address);
    return live ? &found->second : nullptr;
  }

  // Calls visit(region) for each live one with bytes in `range`, in order.
  template <typename Visit>
  void forEach(Range range, const Visit& visit) {
    for (auto next = regions_.upper_bound(range.begin); next != regions_.end(); ++next) {
      Region& region = next->second;
      if (region.bytes.begin >= range.end) break;
      if (!region.freed && region.bytes.overlaps(range)) visit(region);
    }
  }

  // Calls visit(region, the part of `ranges` in it) for each live one where that is not empty.
  template <typename Visit>
  void forEach(const RangeSet& ranges, const Visit& visit) {
    const Region* latest = nullptr;
    for (const Range range : ranges) {
      if (latest != nullptr && range.end <= latest->bytes.end) continue;
      forEach(range, [&](Region& region) {
        if (std::exchange(latest, &region) != &region) visit(region, ranges & region.bytes);
      });
    }
  }

  template <typename Visit>
  void forEachEvenIfFreed(const Visit& visit) {
    for (auto& [end, region] : regions_) visit(region);
  }

  // The addresses around `unused` that no region, live or freed, has reserved.
  Range gapAround(Range unused) const {
    const auto next = regions_.upper_bound(unused.begin);
    return {next == regions_.begin() ? 0 : std::prev(next)->first,
            next == regions_.end() ? UINT64_MAX : next->second.reserved.begin};
  }

 private:
  std::map<std::uint64_t, Region> regions_;  // by the end of what they reserve
  std::uint64_t version_ = 0;
};

}  // namespace adsm::memory
