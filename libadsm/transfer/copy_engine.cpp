#include "libadsm/transfer/copy_engine.hpp"

namespace adsm::transfer {

Fence CopyEngine::upload(int device, const RangeSet& ranges, const FenceSet& after) {
  counters_.hostToDeviceBytes += ranges.bytes();
  return crossBus(machine_[device].uploads(), true, ranges, after);
}

Fence CopyEngine::download(int device, const RangeSet& ranges, const FenceSet& after) {
  counters_.deviceToHostBytes += ranges.bytes();
  return crossBus(machine_[device].downloads(), false, ranges, after);
}

Fence CopyEngine::crossBus(Queue& queue, bool toDevice, const RangeSet& ranges, const FenceSet& after) {
  const Device& device = queue.device();
  const std::vector<Rows> groups = groupIntoRows(ranges, pinBytes);
  for (const Rows& rows : groups) pin(rows.first.begin);
  CUstream stream = queue.begin(after);
  for (const Rows& rows : groups) {
    const Side host(pointerTo(rows.first.begin + viewOffset_), rows.pitch);
    const Side window(onDevice(device.index(), rows.first.begin), rows.pitch);
    enqueueCopy(device, stream, toDevice ? window : host, toDevice ? host : window, rows.first.size(),
                rows.count);
  }
  return queue.end();
}

Fence CopyEngine::move(int to, int from, const RangeSet& ranges, const FenceSet& after) {
  counters_.deviceToDeviceBytes += ranges.bytes();
  const Device& device = machine_[to];
  CUstream stream = device.arrivals().begin(after);
  for (const Range range : ranges) {
    device.check(machine_.driver().MemcpyPeerAsync(range.begin + windowOffsets_[to], device.context(),
                                                   range.begin + windowOffsets_[from],
                                                   machine_[from].context(), range.size(), stream),
                 "copy between devices");
  }
  return device.arrivals().end();
}

Fence CopyEngine::zero(int index, const RangeSet& ranges, const FenceSet& after) {
  constexpr std::uint64_t largestGroup = std::uint64_t{1} << 30;  // keeps the pitch within the driver's limit
  const Device& device = machine_[index];
  CUstream stream = device.arrivals().begin(after);
  for (const Rows& rows : groupIntoRows(ranges, largestGroup)) {
    enqueueFill(device, stream, {onDevice(index, rows.first.begin), rows.pitch}, 0, rows.first.size(),
                rows.count);
  }
  return device.arrivals().end();
}

// Where the system refuses, copies go on through the driver's own staging buffers.
void CopyEngine::pin(std::uint64_t address) {
  if (pinningRefused_ || isPinned(address)) return;
  const std::uint64_t piece = roundDown(address, pinBytes);
  pinningRefused_ = machine_[0].use().MemHostRegister(pointerTo(piece + viewOffset_), pinBytes,
                                                      CU_MEMHOSTREGISTER_PORTABLE) != CUDA_SUCCESS;
  if (!pinningRefused_) pinned_.insert(piece);
}

void CopyEngine::unpin(Range pieces) {
  for (auto piece = pinned_.lower_bound(pieces.begin); piece != pinned_.end() && *piece < pieces.end;) {
    machine_.check(machine_[0].use().MemHostUnregister(pointerTo(*piece + viewOffset_)), "unpin host memory");
    piece = pinned_.erase(piece);
    pinningRefused_ = false;
  }
}

}  // namespace adsm::transfer
