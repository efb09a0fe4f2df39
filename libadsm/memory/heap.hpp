// Makes, grows and frees regions. It keeps nothing in the arena, so none of that faults or copies. Used under
// the runtime's lock.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "libadsm/memory/address_space.hpp"
#include "libadsm/memory/policy.hpp"

namespace adsm::memory {

class Heap {
 public:
  Heap(Coherence& coherence, Policy& policy);

  Region& addRegion(std::uint64_t bytes, Region::Kind kind, std::uint64_t alignment = 1);  // reads as zero
  // False if the addresses behind it are in use.
  bool grow(Region& region, std::uint64_t bytes);
  // The live region or small object that holds this address.
  std::optional<Range> find(std::uint64_t address);
  // `address` is where a region begins. Its memory goes back once queued work is done with it.
  void release(std::uint64_t address);
  void reclaim();

  std::uint64_t epoch() const { return epoch_; }  // changes with the set of live regions

 private:
  void destroy(Region& region);
  void clearHostPages(Range pages, Range gap, bool written);

  Coherence& coherence_;
  Policy& policy_;
  AddressSpace addresses_;
  std::deque<Region*> freed_;
  std::uint64_t freedBytes_ = 0, epoch_ = 0;
};

}  // namespace adsm::memory
