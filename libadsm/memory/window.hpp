// A device's image of the arena: as many addresses, backed by chunks of its memory where they are needed.
// Used under the runtime's lock.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "libadsm/memory/eviction.hpp"
#include "libadsm/transfer/counters.hpp"
#include "libadsm/transfer/machine.hpp"

namespace adsm::memory {

// The driver's cost follows the number of allocations and not their size, so neighbouring chunks share one.
// Such an extent comes and goes whole.
class Window {
 public:
  // A little of the device is left to the driver and to libraries, unless nothing else will do.
  enum class Reserve : std::uint8_t { keep, use };

  Window(transfer::Machine& machine, int device, Range arena, Counters& counters);

  std::uint64_t offset() const { return offset_; }  // device address minus host address
  std::uint64_t chunkBytes() const { return chunkBytes_; }
  std::uint64_t mappedBytes() const { return mappedBytes_; }
  std::uint64_t unmappings() const { return unmappings_; }  // changes whenever content is dropped
  // Addresses past the arena, for the runtime's own use during one launch. They are mapped and evicted like
  // the others.
  std::uint64_t scratch() const { return roundUp(arena_.end, chunkBytes_); }
  RangeSet chunksOf(const RangeSet& ranges) const;

  // Comes before `map`, once for each use.
  void noteUse(const RangeSet& chunks);
  // Returns how many bytes of these chunks did not fit.
  std::uint64_t map(const RangeSet& chunks, Reserve reserve = Reserve::keep);
  // Both of those, if the chunks fit as things are.
  bool mapIfRoom(const RangeSet& chunks);
  // For chunks that no allocation and no queued work uses. Some stay mapped, for the next allocation there.
  void release(Range chunks);

  // Whole extents with at least `bytes`, or as many as there are, that have no chunk of `keep`.
  RangeSet victims(const RangeSet& keep, std::uint64_t bytes, std::uint64_t ticksAhead = 0) const;
  // The extents that have chunks both inside and outside `chunks`, and none of `keep`.
  RangeSet straddling(const RangeSet& chunks, const RangeSet& keep) const;
  // Whole extents, which no queued work may use.
  void unmap(const RangeSet& extents);

 private:
  RangeSet extentsOf(const RangeSet& chunks) const;
  RangeSet unmapped(const RangeSet& chunks) const;
  bool addExtent(Range extent, Reserve reserve);
  void dropSpare(std::uint64_t bytes);

  const transfer::Device& device_;
  Range arena_, covered_;
  Counters& counters_;
  CUmemAllocationProp properties_{};
  std::vector<CUmemAccessDesc> grants_;
  std::uint64_t offset_ = 0, chunkBytes_ = 0, largestExtent_ = 0, mappedBytes_ = 0, unmappings_ = 0;
  std::map<std::uint64_t, Range> extents_;  // by their end
  RangeMap<bool> mapped_{false};
  RangeSet spare_;  // whole extents that were released
  UseHistory history_;
};

}  // namespace adsm::memory
