#include "libadsm/memory/heap.hpp"

#include <fmt/format.h>

#include <cstring>

#include "libadsm/memory/small_objects.hpp"

namespace adsm::memory {
namespace {

constexpr std::uint64_t mostBytesAwaitingWork = 256 << 20;
constexpr std::size_t mostFreedRemembered = 32;

// Pointers such as `array - lowerBound` lie outside their array, and must still lie in the arena.
Range awayFromEdges(Range arena) {
  const std::uint64_t end = preloadedHeap() != nullptr
                                ? preloadedHeap()->largeObjects.begin - os::hugePageBytes
                                : arena.end - arena.size() / 8;
  return {arena.begin + arena.size() / 8, end};
}

}  // namespace

adsmMemoryUse useOf(const Region& region) {
  const auto amountAt = [&](Place place) {
    const HolderMap::Amount held = region.holders.heldBy(place);
    return adsmMemoryAmount{region.freed ? 0 : held.now, held.peak};
  };
  adsmMemoryUse use{.size = sizeof use,
                    .base = pointerTo(region.bytes.begin),
                    .allocated = {region.freed ? 0 : region.bytes.size(), region.bytes.size()},
                    .host = amountAt(host)};
  for (int device = 0; device < ADSM_MAX_DEVICES; ++device) use.devices[device] = amountAt(device);
  return use;
}

std::size_t keepLargest(std::vector<adsmMemoryUse>& uses) {
  constexpr std::size_t shown = 10;
  std::ranges::sort(uses, std::greater(), [](const adsmMemoryUse& use) { return use.allocated.peakBytes; });
  const std::size_t dropped = uses.size() - std::min(uses.size(), shown);
  uses.resize(uses.size() - dropped);
  return dropped;
}

Heap::Heap(Coherence& coherence, Policy& policy, bool repeatable)
    : coherence_(coherence),
      policy_(policy),
      repeatable_(repeatable),
      addresses_(awayFromEdges(coherence.arena().range())) {
  coherence.reclaimFreed = [this] { reclaim(); };
}

Region& Heap::addRegion(std::uint64_t bytes, Region::Kind kind, std::uint64_t alignment) {
  reclaim(1);
  const std::uint64_t arenaBytes = coherence_.arena().range().size();
  const std::uint64_t unit = bytes >= os::hugePageBytes ? os::hugePageBytes : os::pageBytes();
  // A spare byte keeps an end pointer from being the next allocation's start.
  const std::optional<Range> reserved =
      std::max(bytes, alignment) < arenaBytes
          ? addresses_.take(roundUp(bytes + 1, os::pageBytes()), std::max(alignment, unit))
          : std::nullopt;
  if (!reserved) {
    throw Error(
        adsmErrorOutOfMemory,
        fmt::format(
            "out of memory: {} bytes do not fit in what is left of shared memory's {} MiB of addresses",
            bytes, arenaBytes >> 20));
  }
  Region& region = coherence_.directory().add(
      {.bytes = {reserved->begin, reserved->begin + bytes}, .reserved = *reserved, .kind = kind});
  noteAllocated(bytes);
  if (trace::timeline != nullptr) ledger_.add(region, os::callers());
  policy_.onAllocate(region);
  return region;
}

void Heap::noteAllocated(std::uint64_t bytes) {
  ++epoch_;
  allocated_.peakBytes = std::max(allocated_.peakBytes, allocated_.bytes += bytes);
}

bool Heap::grow(Region& region, std::uint64_t bytes) {
  if (preloaded_ != nullptr && preloaded_->holds(region.bytes.begin)) return false;
  reclaim(1);
  const std::uint64_t end = region.bytes.begin + roundUp(bytes + 1, os::pageBytes());
  if (!addresses_.takeNext({region.reserved.end, end})) return false;
  coherence_.recall(region);
  policy_.onFree(region);
  // The new bytes of its last page count as never written, so a write to them must fault.
  coherence_.arena().allowAtMost(Range{region.bytes.end, region.bytes.end}.roundedOut(os::pageBytes()),
                                 Protection::none);
  coherence_.directory().extend(region, end);
  noteAllocated(bytes - region.bytes.size());
  region.bytes.end = region.bytes.begin + bytes;
  policy_.onAllocate(region);
  return true;
}

std::optional<Range> Heap::find(std::uint64_t address) {
  const Region* region = coherence_.directory().find(address);
  if (region == nullptr || !region->bytes.contains(address)) return std::nullopt;
  const Range found = small::isInSlab(address) ? small::objectAt(address) : region->bytes;
  return found.empty() ? std::nullopt : std::optional(found);
}

void Heap::release(std::uint64_t address) {
  Region& region = *coherence_.directory().find(address);
  coherence_.recall(region);
  policy_.onFree(region);
  coherence_.arena().allowAtMost(region.pages(), Protection::none);
  ledger_.remove(region);
  region.freed = true;
  allocated_.bytes -= region.bytes.size();
  if (largestFreed_.size() == mostFreedRemembered) keepLargest(largestFreed_);
  largestFreed_.push_back(useOf(region));
  ++epoch_;
  freed_.push_back(&region);
  freedBytes_ += region.reserved.size();
  reclaim(1);
}

void Heap::reclaim(std::size_t keptIfRepeatable) {
  transfer::Machine* machine = coherence_.machine();
  // After a failure the driver unpins and unmaps nothing, so those addresses stay out of use.
  while (!freed_.empty() && (machine == nullptr || !machine->hasFailed())) {
    Region& region = *freed_.front();
    const bool wasOnADevice =
        !region.homes.where(region.bytes, [](int home) { return home != Region::noHome; }).empty();
    if (repeatable_ && machine != nullptr && wasOnADevice && freed_.size() <= keptIfRepeatable) return;
    FenceSet work;
    region.uses.collectEverywhere(region.bytes, work);
    if (!work.poll()) {
      if (!repeatable_ && freedBytes_ - region.reserved.size() <= mostBytesAwaitingWork) return;
      machine->wait(work, nullptr);
    }
    freed_.pop_front();
    freedBytes_ -= region.reserved.size();
    destroy(region);
  }
}

void Heap::destroy(Region& region) {
  const Range reserved = region.reserved;
  const Range pages = region.pages();
  const bool hadHostPages = region.hasHostPages;
  coherence_.directory().remove(region);
  const Range gap = coherence_.directory().gapAround(reserved) & coherence_.arena().range();
  clearHostPages(reserved, gap, hadHostPages);

  const int devices = coherence_.machine() != nullptr ? coherence_.machine()->size() : 0;
  const Range unused{gap.begin + Coherence::overhang, gap.end - Coherence::overhang};
  for (int device = 0; device < devices; ++device) {
    Window& window = coherence_.window(device);
    window.release(unused.roundedIn(window.chunkBytes()));
  }
  if (preloaded_ == nullptr || !preloaded_->holds(reserved.begin)) return addresses_.give(reserved);
  coherence_.arena().unshare(pages);
  preloaded_->recycle(reserved.begin);
}

// A hole punched under a pin would leave the driver copying from pages that nobody sees, so where a neighbour
// keeps a piece pinned, the bytes are cleared instead.
void Heap::clearHostPages(Range pages, Range gap, bool written) {
  constexpr std::uint64_t piece = transfer::CopyEngine::pinBytes;
  Arena& arena = coherence_.arena();
  const bool attached = coherence_.machine() != nullptr;
  const Range alone = pages.roundedOut(piece) & gap.roundedIn(piece);
  if (attached && !alone.empty()) coherence_.engine().unpin(alone);
  arena.punch(alone);
  if (!written) return;

  for (Range rest : RangeSet(pages) - RangeSet(alone)) {
    while (!rest.empty()) {
      const Range part = rest & Range{rest.begin, roundDown(rest.begin, piece) + piece};
      if (attached && coherence_.engine().isPinned(part.begin)) {
        std::memset(pointerTo(part.begin + arena.viewOffset()), 0, part.size());
      } else {
        arena.punch(part);
      }
      rest.begin = part.end;
    }
  }
}

}  // namespace adsm::memory
