// Moves ranges of the arena between the host and the devices' windows. It knows nothing of who holds what.
// Used under the runtime's lock.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "libadsm/transfer/copy.hpp"

#include "libadsm/transfer/stager.hpp"

namespace adsm::transfer {

class CopyEngine {
 public:
  // Host pages are pinned in aligned pieces of this size. That takes about as long as a few staged copies, so
  // a piece's first upload is staged. A download, or a copy that must wait, needs it pinned at once.
  static constexpr std::uint64_t pinBytes = std::uint64_t{2} << 20;

  // An offset is what to add to an arena address to find its bytes: in the runtime's view, and on each
  // device.
  CopyEngine(Machine& machine, std::uint64_t viewOffset, std::vector<std::uint64_t> windowOffsets)
      : machine_(machine), viewOffset_(viewOffset), windowOffsets_(std::move(windowOffsets)) {}

  DeviceAddress onDevice(int device, std::uint64_t address) const {
    return DeviceAddress{address + windowOffsets_[device]};
  }

  Stager& stager() { return stager_; }

  // Cuts off the part of an upload that should be staged, and sends it.
  std::pair<RangeSet, Fence> stage(int device, const RangeSet& ranges, FenceSet after,
                                   trace::AllocationTag of);
  Fence upload(int device, const RangeSet& ranges, const FenceSet& after, trace::AllocationTag of);
  Fence download(int device, const RangeSet& ranges, const FenceSet& after, trace::AllocationTag of);
  Fence move(int to, int from, const RangeSet& ranges, const FenceSet& after, trace::AllocationTag of);
  Fence zero(int device, const RangeSet& ranges, const FenceSet& after);

  bool isPinned(std::uint64_t address) const { return pinned_.contains(roundDown(address, pinBytes)); }
  void unpin(Range pieces);  // whole pieces, which no queued copy may use

 private:
  Fence crossBus(Queue& queue, bool toDevice, const RangeSet& ranges, const FenceSet& after,
                 trace::AllocationTag of);
  void pin(std::uint64_t address);

  Machine& machine_;
  std::uint64_t viewOffset_;
  std::vector<std::uint64_t> windowOffsets_;

  Stager stager_{machine_};
  std::map<std::uint64_t, std::uint64_t> staged_;  // what each piece's staged copies have cost, in bytes
  std::set<std::uint64_t> pinned_;
  bool pinningRefused_ = false;
};

}  // namespace adsm::transfer
