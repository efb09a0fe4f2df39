// Makes and frees regions, and packs small objects into them. It keeps nothing in the arena, so allocating
// and freeing never fault or copy. Used under the runtime's lock.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "libadsm/memory/address_space.hpp"
#include "libadsm/memory/policy.hpp"

namespace adsm::memory {

class Heap {
 public:
  static constexpr std::uint64_t largestSmallObject = 16 << 10;  // larger ones have a region each

  Heap(Coherence& coherence, Policy& policy);

  Region& addRegion(std::uint64_t bytes, Region::Kind kind, std::uint64_t alignment = 1);  // reads as zero
  std::uint64_t addObject(std::uint64_t bytes, std::uint64_t alignment);                   // a power of two
  // The live region or small object that holds this address.
  std::optional<Range> find(std::uint64_t address);
  // `address` is where one begins. Its memory goes back once queued work is done with it.
  void release(std::uint64_t address);
  void reclaim();

  std::uint64_t epoch() const { return epoch_; }  // changes with the set of live regions

 private:
  struct Slab {
    std::uint64_t objectBytes = 0;
    std::vector<bool> taken;
    std::vector<std::uint32_t> free;
  };
  void releaseRegion(Region& region);
  void destroy(Region& region);
  void clearHostPages(Range pages, Range gap, bool written);

  Coherence& coherence_;
  Policy& policy_;
  AddressSpace addresses_;
  std::map<std::uint64_t, Slab> slabs_;                        // by their region's first address
  std::map<std::uint64_t, std::set<std::uint64_t>> withRoom_;  // those slabs, by the size of their objects
  std::deque<Region*> freed_;
  std::uint64_t freedBytes_ = 0, epoch_ = 0;
};

}  // namespace adsm::memory
