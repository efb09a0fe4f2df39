// Makes, grows and frees regions. It keeps nothing in the arena, so none of that faults or copies. Used under
// the runtime's lock.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "libadsm/memory/address_space.hpp"
#include "libadsm/memory/ledger.hpp"
#include "libadsm/memory/policy.hpp"
#include "libadsm/memory/preloaded_heap.hpp"

namespace adsm::memory {

adsmMemoryUse useOf(const Region& region);
// Sorts them, the largest first, and keeps as many as a report shows. Returns how many it dropped.
std::size_t keepLargest(std::vector<adsmMemoryUse>& uses);

class Heap {
 public:
  // If `repeatable`, when freed memory goes back does not depend on how far the devices have got.
  Heap(Coherence& coherence, Policy& policy, bool repeatable);

  Region& addRegion(std::uint64_t bytes, Region::Kind kind, std::uint64_t alignment = 1);  // reads as zero
  // False if the addresses behind it are in use.
  bool grow(Region& region, std::uint64_t bytes);
  // The live region or small object that holds this address.
  std::optional<Range> find(std::uint64_t address);
  // `address` is where a region begins. Its memory goes back once queued work is done with it.
  void release(std::uint64_t address);
  void reclaim() { reclaim(0); }

  // ---- The preloaded heap
  // The large objects and slabs that have bytes in a range, and are not regions.
  std::vector<Range> unpromotedIn(Range range) const;
  bool isUnpromoted(std::uint64_t address) const {
    return preloaded_ != nullptr && preloaded_->holds(address) && !coherence_.arena().isShared(address);
  }
  // Makes the object at this address a region, if it is one that should be.
  void promote(std::uint64_t address);

  // Changes with the set of live regions, and of the preloaded heap's large objects and slabs.
  std::uint64_t epoch() const {
    return epoch_ + (preloaded_ != nullptr ? preloaded_->version + preloaded_->slabsEnd : 0);
  }
  Ledger& ledger() { return ledger_; }
  adsmMemoryAmount allocated() const { return allocated_; }
  const std::vector<adsmMemoryUse>& largestFreed() const { return largestFreed_; }

 private:
  void reclaim(std::size_t keptIfRepeatable);
  void noteAllocated(std::uint64_t bytes);
  void destroy(Region& region);
  void clearHostPages(Range pages, Range gap, bool written);

  Coherence& coherence_;
  Policy& policy_;
  bool repeatable_;
  const PreloadedHeap* preloaded_ = preloadedHeap();
  AddressSpace addresses_;
  Ledger ledger_;
  adsmMemoryAmount allocated_{};
  std::vector<adsmMemoryUse> largestFreed_;
  std::deque<Region*> freed_;
  std::uint64_t freedBytes_ = 0, epoch_ = 0;
};

}  // namespace adsm::memory
