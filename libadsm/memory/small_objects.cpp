#include "libadsm/memory/small_objects.hpp"

#include <algorithm>
#include <mutex>
#include <new>
#include <span>
#include <utility>

#include "os/pages.hpp"
#include "os/sparse_memory.hpp"
#include "os/thread_end.hpp"

namespace adsm::memory::small {
namespace {

constexpr std::size_t mostCached = 256, mostCachedBytes = 256 << 10;  // in one bin
constexpr std::size_t mostEmptySlabs = 32;

// Zero is its state when there is no slab at its addresses.
struct Slab {
  std::atomic<std::uint32_t> sizeClass;
  std::uint32_t freeCount;
  std::uint32_t firstFreeWord;  // no earlier word of `free` has a bit set
  Slab *previous, *next;        // among those of its class that have room
  std::array<std::uint64_t, slabAlignment / grain / 64> free;
};

struct alignas(64) SizeClass {
  std::mutex mutex;
  Slab* withRoom = nullptr;
};

struct Cache {
  Bins bins;
  Cache* nextSpare = nullptr;
  std::array<void*, classCount * mostCached> objects;
};

constinit Bins noBins{}, endedBins{};
SlabSource source;
Slab* slabs = nullptr;
constinit std::array<SizeClass, classCount> classes;
constinit os::ThreadEnd threadEnd;

constinit std::mutex spareMutex;
Cache* spareCaches = nullptr;
Slab* emptySlabs = nullptr;  // kept, or a loop that fills and empties one would make it anew each time
std::size_t emptySlabCount = 0;

Slab& slabAt(std::uint64_t address) {
  return slabs[(address - table.base) / slabAlignment];
}

std::uint64_t beginOf(const Slab& slab) {
  return table.base + (&slab - slabs) * slabAlignment;
}

std::uint32_t objectsPerSlab(std::size_t sizeClass) {
  return static_cast<std::uint32_t>(slabBytes / bytesOfClass(sizeClass));
}

void link(SizeClass& owner, Slab& slab) {
  slab.previous = nullptr;
  slab.next = std::exchange(owner.withRoom, &slab);
  if (slab.next != nullptr) slab.next->previous = &slab;
}

void unlink(SizeClass& owner, Slab& slab) {
  (slab.previous != nullptr ? slab.previous->next : owner.withRoom) = slab.next;
  if (slab.next != nullptr) slab.next->previous = slab.previous;
}

Slab* newSlab(std::size_t sizeClass) {
  Slab* slab = nullptr;
  if (const std::lock_guard lock(spareMutex); emptySlabs != nullptr) {
    slab = std::exchange(emptySlabs, emptySlabs->next);
    --emptySlabCount;
  }
  if (slab == nullptr) {
    const std::uint64_t begin = source.take();
    if (begin == 0) return nullptr;
    slab = &slabAt(begin);
  }
  const std::uint32_t count = slab->freeCount = objectsPerSlab(sizeClass);
  slab->firstFreeWord = 0;
  std::fill_n(slab->free.begin(), count / 64, ~std::uint64_t{0});
  slab->free[count / 64] = (std::uint64_t{1} << count % 64) - 1;
  slab->sizeClass = static_cast<std::uint32_t>(sizeClass);
  return slab;
}

void retire(Slab& slab) {
  if (const std::lock_guard lock(spareMutex); emptySlabCount < mostEmptySlabs) {
    slab.next = std::exchange(emptySlabs, &slab);
    ++emptySlabCount;
    return;
  }
  const std::uint64_t begin = beginOf(slab);
  slab.sizeClass = 0;
  const Range entries = Range::at(&table.classes[(begin - table.base) / grain], slabAlignment / grain);
  const Range pages = entries.roundedIn(os::pageBytes());
  os::discard(pointerTo(pages.begin), pages.size());
  source.give(begin);
}

// Fills the start of `objects` from one slab, so that they leave the stack in ascending order. Returns how
// many.
std::uint32_t takeBatch(std::size_t sizeClass, std::span<void*> objects) {
  SizeClass& owner = classes[sizeClass];
  std::unique_lock lock(owner.mutex);
  if (owner.withRoom == nullptr) {
    lock.unlock();
    Slab* fresh = newSlab(sizeClass);
    if (fresh == nullptr) return 0;
    lock.lock();
    link(owner, *fresh);
  }
  Slab& slab = *owner.withRoom;
  const std::uint64_t begin = beginOf(slab), bytes = bytesOfClass(sizeClass);
  const auto count = std::min(static_cast<std::uint32_t>(objects.size()), slab.freeCount);
  for (std::uint32_t left = count; left-- > 0;) {
    while (slab.free[slab.firstFreeWord] == 0) ++slab.firstFreeWord;
    std::uint64_t& word = slab.free[slab.firstFreeWord];
    objects[left] = pointerTo(begin + (slab.firstFreeWord * 64 + std::countr_zero(word)) * bytes);
    word &= word - 1;
  }
  slab.freeCount -= count;
  if (slab.freeCount == 0) unlink(owner, slab);
  return count;
}

void giveBatch(std::size_t sizeClass, std::span<void* const> objects) {
  SizeClass& owner = classes[sizeClass];
  // Exact for the multiples of the size that a slab has room for.
  const std::uint64_t reciprocal = (std::uint64_t{1} << 32) / bytesOfClass(sizeClass) + 1;
  const std::uint32_t all = objectsPerSlab(sizeClass);
  Slab* emptied = nullptr;
  std::unique_lock lock(owner.mutex);
  for (const void* object : objects) {
    Slab& slab = slabAt(addressOf(object));
    const auto index = static_cast<std::uint32_t>(addressOf(object) % slabAlignment * reciprocal >> 32);
    slab.free[index / 64] |= std::uint64_t{1} << index % 64;
    slab.firstFreeWord = std::min(slab.firstFreeWord, index / 64);
    if (slab.freeCount++ == 0) link(owner, slab);
    if (slab.freeCount != all) continue;
    unlink(owner, slab);
    slab.next = std::exchange(emptied, &slab);
  }
  lock.unlock();
  while (emptied != nullptr) retire(*std::exchange(emptied, emptied->next));
}

void dropCache(void* own) {
  auto* cache = static_cast<Cache*>(own);
  threadBins = &endedBins;
  for (std::size_t sizeClass = 1; sizeClass < classCount; ++sizeClass) {
    Bin& bin = cache->bins[sizeClass];
    if (bin.count != 0) giveBatch(sizeClass, {bin.objects, std::exchange(bin.count, 0)});
  }
  const std::lock_guard lock(spareMutex);
  cache->nextSpare = std::exchange(spareCaches, cache);
}

Cache* newCache() {
  if (const std::lock_guard lock(spareMutex); spareCaches != nullptr)
    return std::exchange(spareCaches, spareCaches->nextSpare);
  std::byte* memory = os::mapSparse(sizeof(Cache));
  if (memory == nullptr) return nullptr;
  auto* cache = new (memory) Cache;
  void** objects = cache->objects.data();
  for (std::size_t sizeClass = 1; sizeClass < classCount; ++sizeClass) {
    const std::size_t capacity = std::min(mostCached, mostCachedBytes / bytesOfClass(sizeClass));
    cache->bins[sizeClass] = {std::exchange(objects, objects + capacity), 0,
                              static_cast<std::uint32_t>(capacity)};
  }
  return cache;
}

Bin& ownBin(std::size_t sizeClass) {
  if (Cache* cache = threadBins == &noBins ? newCache() : nullptr) {
    threadBins = &cache->bins;  // first, since the next line may call malloc
    threadEnd.arm(cache);
  }
  return (*threadBins)[sizeClass];
}

}  // namespace

constinit ClassTable table;
constinit thread_local Bins* threadBins = &noBins;

bool start(Range addresses, SlabSource slabSource) {
  addresses = addresses.roundedOut(slabAlignment);
  const std::uint64_t grains = addresses.size() / grain;
  std::byte* memory = os::mapSparse(grains + addresses.size() / slabAlignment * sizeof(Slab));
  if (memory == nullptr || !threadEnd.start(dropCache)) return false;
  source = slabSource;
  slabs = reinterpret_cast<Slab*>(memory + grains);
  table.base = addresses.begin;
  table.classes = reinterpret_cast<std::uint8_t*>(memory);
  table.grains = grains;
  return true;
}

void* allocate(std::size_t bytes) {
  const std::size_t sizeClass = classOfGrains[(bytes + grain - 1) / grain];
  Bin& bin = ownBin(sizeClass);
  if (bin.capacity != 0) {
    if (bin.count == 0) bin.count = takeBatch(sizeClass, {bin.objects, bin.capacity / 2});
    return allocateCached(bytes);
  }
  void* pointer = nullptr;
  if (takeBatch(sizeClass, {&pointer, 1}) != 0) setClassAt(pointer, sizeClass);
  return pointer;
}

void releaseUncached(void* pointer, std::size_t sizeClass) {
  Bin& bin = ownBin(sizeClass);
  if (bin.capacity == 0) return giveBatch(sizeClass, {&pointer, 1});
  if (bin.count == bin.capacity) {
    // The older half, since the newer is more likely to be in the processor's cache.
    const std::uint32_t leaving = bin.capacity / 2;
    giveBatch(sizeClass, {bin.objects, leaving});
    bin.count -= leaving;
    std::copy_n(bin.objects + leaving, bin.count, bin.objects);
  }
  bin.objects[bin.count++] = pointer;
}

bool isInSlab(std::uint64_t address) {
  const std::uint64_t grains = table.grains;
  return grains != 0 && (address - table.base) / grain < grains && slabAt(address).sizeClass != 0;
}

Range objectAt(std::uint64_t address) {
  const std::size_t sizeClass = isInSlab(address) ? slabAt(address).sizeClass.load() : 0;
  if (sizeClass == 0) return {};
  const std::byte* begin = pointerTo(address - address % slabAlignment % bytesOfClass(sizeClass));
  return Range::at(begin, sizeOf(begin));
}

void lockAll() {
  for (SizeClass& sizeClass : classes) sizeClass.mutex.lock();
  spareMutex.lock();
}

void unlockAll() {
  spareMutex.unlock();
  for (SizeClass& sizeClass : classes) sizeClass.mutex.unlock();
}

}  // namespace adsm::memory::small
