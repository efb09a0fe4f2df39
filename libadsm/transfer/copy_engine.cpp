#include "libadsm/transfer/copy_engine.hpp"

namespace adsm::transfer {
namespace {

constexpr std::uint64_t largestGroup = std::uint64_t{1} << 30;  // keeps the pitch within the driver's limit

}  // namespace

std::pair<RangeSet, Fence> CopyEngine::stage(int device, const RangeSet& ranges, FenceSet after,
                                             trace::AllocationTag of) {
  constexpr std::uint64_t costOfACall = 64 << 10;
  std::vector<Range> chosen;
  for (const Rows& rows : groupIntoRows(ranges, pinBytes)) {
    const std::uint64_t piece = roundDown(rows.first.begin, pinBytes);
    if (isPinned(piece) || (staged_[piece] >= pinBytes && !pinningRefused_) || !after.poll()) continue;
    staged_[piece] += rows.first.size() * rows.count + costOfACall;
    for (std::uint64_t row = 0; row < rows.count; ++row) {
      chosen.push_back({rows.first.begin + row * rows.pitch, rows.first.end + row * rows.pitch});
    }
  }
  RangeSet staged = RangeSet::unionOf(std::move(chosen));
  Queue& queue = machine_[device].stagedUploads();
  if (staged.empty()) return {};
  const Timed timed(queue, copyEvent(trace::Track::host, device, staged.bytes(), of));
  for (const Rows& rows : groupIntoRows(staged, std::uint64_t{1} << 30)) {
    stager_.copy(queue, {onDevice(device, rows.first.begin), rows.pitch},
                 {pointerTo(rows.first.begin + viewOffset_), rows.pitch}, rows.first.size(), rows.count);
  }

  return {std::move(staged), queue.last()};
}

Fence CopyEngine::upload(int device, const RangeSet& ranges, const FenceSet& after, trace::AllocationTag of) {
  return crossBus(machine_[device].uploads(), true, ranges, after, of);
}

Fence CopyEngine::download(int device, const RangeSet& ranges, const FenceSet& after,
                           trace::AllocationTag of) {
  return crossBus(machine_[device].downloads(), false, ranges, after, of);
}

Fence CopyEngine::crossBus(Queue& queue, bool toDevice, const RangeSet& ranges, const FenceSet& after,
                           trace::AllocationTag of) {
  const Device& device = queue.device();
  const std::vector<Rows> groups = groupIntoRows(ranges, pinBytes);
  for (const Rows& rows : groups) pin(rows.first.begin);
  CUstream stream = queue.begin(after);
  const Timed timed(queue, toDevice ? copyEvent(trace::Track::host, device.index(), ranges.bytes(), of)
                                    : copyEvent(device.index(), trace::Track::host, ranges.bytes(), of));
  CopyBatch small;
  for (const Rows& rows : groups) {
    const Side host(pointerTo(rows.first.begin + viewOffset_), rows.pitch);
    const Side window(onDevice(device.index(), rows.first.begin), rows.pitch);
    const Side to = toDevice ? window : host, from = toDevice ? host : window;
    if (rows.count < CopyBatch::fewestCopies && rows.first.size() <= CopyBatch::largestCopy &&
        groups.size() >= CopyBatch::fewestCopies && isPinned(rows.first.begin)) {
      small.add(to, from, rows.first.size(), rows.count);
    } else {
      enqueueCopy(device, stream, to, from, rows.first.size(), rows.count);
    }
  }
  small.enqueue(device, stream);
  return queue.end();
}

Fence CopyEngine::move(int to, int from, const RangeSet& ranges, const FenceSet& after,
                       trace::AllocationTag of) {
  const Device& device = machine_[to];
  // Halos arrive for one kernel, so they share an event.
  CUstream stream = device.arrivals().begin(after, Machine::isCollecting());
  const Timed timed(device.arrivals(), copyEvent(from, to, ranges.bytes(), of));
  for (const Rows& rows : groupIntoRows(ranges, largestGroup)) {
    enqueuePeerCopy(device, stream, {onDevice(to, rows.first.begin), rows.pitch}, machine_[from],
                    {onDevice(from, rows.first.begin), rows.pitch}, rows.first.size(), rows.count);
  }
  return device.arrivals().end();
}

Fence CopyEngine::zero(int index, const RangeSet& ranges, const FenceSet& after) {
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
  staged_.erase(staged_.lower_bound(pieces.begin), staged_.lower_bound(pieces.end));
  for (auto piece = pinned_.lower_bound(pieces.begin); piece != pinned_.end() && *piece < pieces.end;) {
    machine_.check(machine_[0].use().MemHostUnregister(pointerTo(*piece + viewOffset_)), "unpin host memory");
    piece = pinned_.erase(piece);
    pinningRefused_ = false;
  }
}

}  // namespace adsm::transfer
