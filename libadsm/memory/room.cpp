// The part of Coherence that finds room on a device.
#include <fmt/format.h>

#include <utility>

#include "libadsm/memory/coherence.hpp"
#include "libadsm/trace/cause.hpp"

namespace adsm::memory {

void Coherence::back(int device, const RangeSet& chunks) {
  Window& window = windows_[device];
  window.noteUse(chunks);
  if (window.map(chunks) == 0) return;

  reclaimFreed();
  const RangeSet held = heldChunks(device), keep = chunks | held;
  const adsmDeviceInfo& info = (*machine_)[device].info();
  std::uint64_t evicted = 0;
  for (auto reserve = Window::Reserve::keep; const std::uint64_t lacking = window.map(chunks, reserve);) {
    RangeSet victims = window.victims(keep, lacking);
    if (victims.empty() && std::exchange(reserve, Window::Reserve::use) == Window::Reserve::keep) continue;
    if (victims.empty()) victims = window.straddling(chunks, held);
    if (victims.empty() || chunks.bytes() > info.memoryBytes) {
      throw Error(
          adsmErrorOutOfMemory,
          fmt::format(
              "out of device memory: this work touches {} MiB at once on device {} ({}), which has {} "
              "MiB; use more or larger devices, or launch on a part of the data at a time",
              chunks.bytes() >> 20, device, info.name, info.memoryBytes >> 20));
    }
    evict(device, victims);
    evicted += victims.bytes();
  }
  // As much again is likely to go next, and can cross the bus while this work's data comes the other way.
  writeBack(device, window.victims(keep, evicted, 1));
}

RangeSet Coherence::heldChunks(int device) const {
  return device != 0 ? RangeSet() : windows_[0].chunksOf(RangeSet::unionOf({held_.begin(), held_.end()}));
}

bool Coherence::makeRoom(int device) {
  const Window& window = windows_[device];
  const std::uint64_t step = roundUp((*machine_)[device].info().memoryBytes / 32, window.chunkBytes());
  const RangeSet victims = window.victims(heldChunks(device), step);
  if (!victims.empty()) evict(device, victims);
  return !victims.empty();
}

void Coherence::writeBack(int device, const RangeSet& chunks) {
  const trace::Because because(trace::cause::eviction);
  directory_.forEach(chunks, [&](Region& region, const RangeSet& leaving) {
    for (const Range range : leaving) {
      fetch(region,
            region.holders.where(range, [&](Holders holders) { return holders == Holders::only(device); }));
    }
  });
}

// Regions know who uses their own bytes. Near their edges, and outside them, any work may be a user.
FenceSet Coherence::usersOf(int device, const RangeSet& chunks) {
  FenceSet users;
  for (const Range range : chunks) {
    const Region* region = directory_.find(range.begin);
    if (region == nullptr || !region->bytes.contains(range.widened(overhang))) return machine_->allWork();
    region->uses.collect(device, RangeSet(range), Access::write, users);
  }
  return users;
}

void Coherence::evict(int device, const RangeSet& chunks) {
  writeBack(device, chunks);
  machine_->wait(usersOf(device, chunks), nullptr);
  directory_.forEach(chunks, [&](Region& region, const RangeSet& leaving) {
    for (const Range range : leaving) {
      region.holders.update(range, [&](Holders holders) { return holders.without(device); });
    }
  });
  windows_[device].unmap(chunks);
}

}  // namespace adsm::memory
