#include "libadsm/memory/heap.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstring>

namespace adsm::memory {
namespace {

constexpr std::uint64_t slabBytes = 256 << 10;
constexpr std::uint64_t mostBytesAwaitingWork = 256 << 20;

// Four sizes between two powers of two. A size is a multiple of the alignment asked for, and so is each
// address.
std::uint64_t sizeClass(std::uint64_t bytes, std::uint64_t alignment) {
  constexpr std::uint64_t smallest = 16;
  return roundUp(bytes, std::max({smallest, alignment, std::bit_floor(bytes) / 4}));
}

// Pointers such as `array - lowerBound` lie outside their array, and must still lie in the arena.
Range awayFromEdges(Range arena) {
  return {arena.begin + arena.size() / 8, arena.end - arena.size() / 8};
}

}  // namespace

Heap::Heap(Coherence& coherence, Policy& policy)
    : coherence_(coherence), policy_(policy), addresses_(awayFromEdges(coherence.arena().range())) {
  coherence.reclaimFreed = [this] { reclaim(); };
}

Region& Heap::addRegion(std::uint64_t bytes, Region::Kind kind, std::uint64_t alignment) {
  reclaim();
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
  ++epoch_;
  policy_.onAllocate(region);
  return region;
}

std::uint64_t Heap::addObject(std::uint64_t bytes, std::uint64_t alignment) {
  bytes = std::max<std::uint64_t>(bytes, 1);
  if (bytes > largestSmallObject || alignment > os::pageBytes()) {
    return addRegion(bytes, Region::Kind::shared, alignment).bytes.begin;
  }
  const std::uint64_t objectBytes = sizeClass(bytes, alignment);
  std::set<std::uint64_t>& candidates = withRoom_[objectBytes];
  if (candidates.empty()) {
    const auto count = static_cast<std::uint32_t>(slabBytes / objectBytes);
    const std::uint64_t begin = addRegion(count * objectBytes, Region::Kind::shared).bytes.begin;
    Slab& slab = slabs_[begin] = {objectBytes, std::vector<bool>(count), {}};
    for (std::uint32_t index = count; index-- > 0;) slab.free.push_back(index);
    candidates.insert(begin);
  }
  const std::uint64_t begin = *candidates.begin();
  Slab& slab = slabs_.at(begin);
  const std::uint32_t index = slab.free.back();
  slab.free.pop_back();
  slab.taken[index] = true;
  if (slab.free.empty()) {
    slab.free.shrink_to_fit();
    candidates.erase(begin);
  }
  return begin + index * objectBytes;
}

std::optional<Range> Heap::find(std::uint64_t address) {
  const Region* region = coherence_.directory().find(address);
  if (region == nullptr || !region->bytes.contains(address)) return std::nullopt;
  const auto found = slabs_.find(region->bytes.begin);
  if (found == slabs_.end()) return region->bytes;
  const auto& [begin, slab] = *found;
  const std::uint64_t index = (address - begin) / slab.objectBytes;
  if (!slab.taken[index]) return std::nullopt;
  return Range{begin + index * slab.objectBytes, begin + (index + 1) * slab.objectBytes};
}

void Heap::release(std::uint64_t address) {
  Region& region = *coherence_.directory().find(address);
  const auto found = slabs_.find(region.bytes.begin);
  if (found == slabs_.end()) return releaseRegion(region);

  auto& [begin, slab] = *found;
  const auto index = static_cast<std::uint32_t>((address - begin) / slab.objectBytes);
  slab.taken[index] = false;
  slab.free.push_back(index);
  std::set<std::uint64_t>& candidates = withRoom_[slab.objectBytes];
  candidates.insert(begin);
  // The last one stays, or a loop that allocates and frees one object would make a region each time.
  if (slab.free.size() < slab.taken.size() || candidates.size() == 1) return;
  candidates.erase(begin);
  slabs_.erase(found);
  releaseRegion(region);
}

void Heap::releaseRegion(Region& region) {
  policy_.onFree(region);
  coherence_.arena().allowAtMost(region.pages(), Protection::none);
  region.freed = true;
  ++epoch_;
  freed_.push_back(&region);
  freedBytes_ += region.reserved.size();
  reclaim();
}

void Heap::reclaim() {
  transfer::Machine* machine = coherence_.machine();
  // After a failure the driver unpins and unmaps nothing, so those addresses stay out of use.
  while (!freed_.empty() && (machine == nullptr || !machine->hasFailed())) {
    Region& region = *freed_.front();
    FenceSet work;
    region.uses.collectEverywhere(region.bytes, work);
    if (!work.poll()) {
      if (freedBytes_ - region.reserved.size() <= mostBytesAwaitingWork) return;
      machine->wait(work, nullptr);
    }
    freed_.pop_front();
    freedBytes_ -= region.reserved.size();
    destroy(region);
  }
}

void Heap::destroy(Region& region) {
  const Range reserved = region.reserved;
  const bool hadHostPages = region.hasHostPages;
  coherence_.directory().remove(region);
  const Range gap = coherence_.directory().gapAround(reserved) & coherence_.arena().range();
  clearHostPages(reserved, gap, hadHostPages);

  const int devices = coherence_.machine() != nullptr ? coherence_.machine()->size() : 0;
  const Range unused{gap.begin + Coherence::overhang, gap.end - Coherence::overhang};
  for (int device = 0; device < devices; ++device) {
    Window& window = coherence_.window(device);
    window.unmap(unused.roundedIn(window.chunkBytes()));
  }
  addresses_.give(reserved);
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
