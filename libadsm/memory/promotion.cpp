// The parts of Arena and Heap that deal with the preloaded heap.
#include <cstring>
#include <functional>

#include "libadsm/memory/heap.hpp"
#include "libadsm/memory/small_objects.hpp"
#include "os/library.hpp"
#include "os/signals.hpp"

namespace adsm::memory {
namespace {

bool isZero(Range range) {
  const std::byte* bytes = pointerTo(range.begin);
  return bytes[0] == std::byte{0} && std::memcmp(bytes, bytes + 1, range.size() - 1) == 0;
}

std::vector<Range> unpromotedObjects(const PreloadedHeap& heap, Range range) {
  const PrivateAllocations whileListing;
  std::vector<Range> objects;
  heap.forEachUnpromoted(
      range, [](Range object, void* list) { static_cast<std::vector<Range>*>(list)->push_back(object); },
      &objects);
  return objects;
}

}  // namespace

PreloadedHeap* preloadedHeap() {
  static PreloadedHeap* const heap = [] {
    const auto get = reinterpret_cast<PreloadedHeap* (*)()>(os::findInProcess(PreloadedHeap::symbol));
    return get != nullptr ? get() : nullptr;
  }();
  return heap;
}

bool Arena::followPreloadedHeap() {
  const PreloadedHeap* heap = preloadedHeap();
  if (heap == nullptr) return false;
  const std::pair now{heap->version.load(), heap->slabsEnd.load()};
  if (std::exchange(followed_, now) == now) return false;

  floors_.assign({heap->slabs.begin, now.second}, Protection::readWrite);
  for (const Range pages : shared_.where(heap->largeObjects, std::logical_not()))
    floors_.assign(pages, Protection::none);
  for (const Range object : unpromotedObjects(*heap, range_))
    floors_.assign(object.roundedOut(os::pageBytes()), Protection::readWrite);
  return true;
}

void Arena::share(Range pages) {
  mapping_.share(pages.begin - range_.begin, pages.size(), Protection::read);
  shared_.assign(pages, true);
  protections_.assign(pages, Protection::read);
  floors_.assign(pages, Protection::none);
}

void Arena::unshare(Range pages) {
  mapping_.makePrivate(pages.begin - range_.begin, pages.size());
  shared_.assign(pages, false);
  protections_.assign(pages, Protection::none);
}

std::vector<Range> Heap::unpromotedIn(Range range) const {
  if (preloaded_ == nullptr) return {};
  std::vector<Range> found = unpromotedObjects(*preloaded_, range);
  const Range slabs = range & Range{preloaded_->slabs.begin, preloaded_->slabsEnd};
  for (std::uint64_t slab = roundDown(slabs.begin, small::slabAlignment); !slabs.empty() && slab < slabs.end;
       slab += small::slabAlignment) {
    if (slab + small::slabBytes > slabs.begin) found.push_back({slab, slab + small::slabBytes});
  }
  return found;
}

void Heap::promote(std::uint64_t address) {
  const PreloadedHeap* heap = preloaded_;
  const Range object =
      heap != nullptr && heap->largeObjects.contains(address) ? heap->promote(address) : Range{};
  if (object.empty()) return;
  Region& region =
      coherence_.directory().add({.bytes = object,
                                  .reserved = {object.begin, roundUp(object.end + 1, os::pageBytes())},
                                  .hasHostPages = true});
  noteAllocated(object.size());
  if (trace::timeline != nullptr) ledger_.add(region, heap->callersOf(object.begin));
  coherence_.stopKeepingOpen(region.pages());

  // Another thread's write now faults, and waits for the lock.
  Arena& arena = coherence_.arena();
  if (!arena.freeze(region.pages())) os::die("the process has too many mappings; raise vm.max_map_count");
  for (Range rest = object; !rest.empty();) {
    const Range block = coherence_.blocksOf(region, {rest.begin, rest.begin + 1}) & object;
    if (!isZero(block)) coherence_.overwrite(region, block.begin, {pointerTo(block.begin), block.size()});
    rest.begin = block.end;
  }
  arena.share(region.pages());
  policy_.onAllocate(region);
}

}  // namespace adsm::memory
