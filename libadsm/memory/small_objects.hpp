// Packs small objects into slabs, by size class, with a cache for each thread. All that it knows is kept in
// tables beside the slabs, so it never touches them, and it notices a pointer that is freed twice.
//
// There is one in each shared object that links it: libadsm's, and the preloaded heap's. It uses neither
// malloc nor the C++ library. Any thread may call it; its locks are the innermost.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "libadsm/transfer/range.hpp"

namespace adsm::memory::small {

inline constexpr std::size_t grain = 16, largest = 16 << 10;
inline constexpr std::size_t slabAlignment = 256 << 10;
// The spare bytes keep an end pointer from being the next slab's start.
inline constexpr std::size_t slabBytes = slabAlignment - grain;

// Both are called with no lock of this allocator held.
struct SlabSource {
  std::uint64_t (*take)();  // 0, or an exception, if there is none
  void (*give)(std::uint64_t slab);
};

// Once, before anything is allocated. All slabs will lie in `addresses`. False if the tables do not fit.
bool start(Range addresses, SlabSource source);

// `bytes` is at most `largest`. The address is aligned to the largest power of two that divides `bytes`, and
// to at least `grain`.
void* allocate(std::size_t bytes);
inline void* allocateCached(std::size_t bytes);  // null if that takes more than this thread's cache
// False, with nothing done, unless a live small object begins there.
inline bool release(void* pointer);

inline std::size_t sizeOf(const void* pointer);  // of the live object that begins there, or 0
bool isInSlab(std::uint64_t address);
Range objectAt(std::uint64_t address);  // the live one that holds it; or empty

// Around fork.
void lockAll();
void unlockAll();

// ---- The fast paths

// Eight classes a grain apart, then four between two powers of two. Class 0 means "no object".
constexpr std::size_t bytesOfClass(std::size_t sizeClass) {
  return sizeClass <= 8 ? sizeClass * grain : (4 + sizeClass % 4) << (sizeClass / 4 + 3);
}
inline constexpr std::size_t classCount = 37;
static_assert(bytesOfClass(9) == 160 && bytesOfClass(classCount - 1) == largest);

inline constexpr auto classOfGrains = [] {
  std::array<std::uint8_t, largest / grain + 1> table{};
  for (std::size_t grains = 0, sizeClass = 1; grains < table.size(); ++grains) {
    if (grains * grain > bytesOfClass(sizeClass)) ++sizeClass;
    table[grains] = static_cast<std::uint8_t>(sizeClass);
  }
  return table;
}();

// A thread's free objects of one class: a stack.
struct Bin {
  void** objects = nullptr;
  std::uint32_t count = 0, capacity = 0;
};
using Bins = std::array<Bin, classCount>;

// For each grain of the addresses, the class of the live object that begins there.
struct ClassTable {
  std::atomic<std::uint64_t> grains = 0;
  std::uint64_t base = 0;
  std::uint8_t* classes = nullptr;
};

extern constinit ClassTable table;
// Bins of no capacity until the thread has its own, and again once it has begun to end.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Bins* threadBins;

void releaseUncached(void* pointer, std::size_t sizeClass);

inline void setClassAt(const void* pointer, std::size_t sizeClass) {
  __atomic_store_n(&table.classes[(addressOf(pointer) - table.base) / grain], sizeClass, __ATOMIC_RELAXED);
}

inline std::size_t classAt(const void* pointer) {
  const std::uint64_t grains = table.grains.load(std::memory_order_acquire);
  if (grains == 0) return 0;
  // The rotation puts a misaligned pointer out of range too.
  const std::uint64_t index = std::rotr(addressOf(pointer) - table.base, std::countr_zero(grain));
  return index < grains ? __atomic_load_n(&table.classes[index], __ATOMIC_RELAXED) : 0;
}

inline void* allocateCached(std::size_t bytes) {
  const std::size_t sizeClass = classOfGrains[(bytes + grain - 1) / grain];
  Bin& bin = (*threadBins)[sizeClass];
  if (bin.count == 0) [[unlikely]]
    return nullptr;
  void* pointer = bin.objects[--bin.count];
  setClassAt(pointer, sizeClass);
  return pointer;
}

inline bool release(void* pointer) {
  const std::size_t sizeClass = classAt(pointer);
  if (sizeClass == 0) [[unlikely]]
    return false;
  setClassAt(pointer, 0);
  Bin& bin = (*threadBins)[sizeClass];
  if (bin.count == bin.capacity) [[unlikely]] {
    releaseUncached(pointer, sizeClass);
  } else {
    bin.objects[bin.count++] = pointer;
  }
  return true;
}

inline std::size_t sizeOf(const void* pointer) {
  return bytesOfClass(classAt(pointer));
}

}  // namespace adsm::memory::small
