// A device's image of the arena: as many addresses, backed by chunks of its memory where they are needed.
// Used under the runtime's lock.
#pragma once

#include <cstdint>
#include <vector>

#include "libadsm/memory/range_map.hpp"
#include "libadsm/transfer/counters.hpp"
#include "libadsm/transfer/machine.hpp"

namespace adsm::memory {

class Window {
 public:
  Window(transfer::Machine& machine, int device, Range arena, Counters& counters);

  std::uint64_t offset() const { return offset_; }  // device address minus host address
  std::uint64_t chunkBytes() const { return chunkBytes_; }
  std::uint64_t mappedBytes() const { return mappedBytes_; }
  // Addresses past the arena, for the runtime's own use during one launch. They are mapped and evicted like
  // the others.
  std::uint64_t scratch() const { return roundUp(arena_.end, chunkBytes_); }
  RangeSet chunksOf(const RangeSet& ranges) const;

  // Backs these chunks, and counts them as just used. Returns how many bytes of them did not fit.
  std::uint64_t map(const RangeSet& chunks);
  // Whole chunks, mapped or not, which no queued work may use.
  void unmap(Range chunks);
  RangeSet mapped(Range range) const;
  std::uint64_t unmappings() const { return unmappings_; }  // changes whenever content is dropped
  // Mapped chunks outside `keep`, those unused for longest first, up to `bytes` of them.
  RangeSet leastUsed(const RangeSet& keep, std::uint64_t bytes) const;

 private:
  std::uint64_t back(Range chunks);

  const transfer::Device& device_;
  Range arena_, covered_;
  Counters& counters_;
  CUmemAllocationProp properties_{};
  std::vector<CUmemAccessDesc> grants_;
  std::uint64_t offset_ = 0, chunkBytes_ = 0, mappedBytes_ = 0, clock_ = 0, unmappings_ = 0;
  RangeMap<std::uint64_t> lastUse_{0};  // 0: not mapped
};

}  // namespace adsm::memory
