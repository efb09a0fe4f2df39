// What libadsm-malloc shows of its heap to libadsm. The heap is private memory inside the arena, which it
// reserves, and is never protected; only a large object that is *promoted* moves to shared memory, and
// becomes a region. Any thread may call the functions, with the runtime's lock or without.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

#include "libadsm/transfer/range.hpp"
#include "os/process.hpp"
#include "os/stack.hpp"

namespace adsm::memory {

inline std::uint64_t arenaBytes() {
  constexpr std::uint64_t largest = std::uint64_t{1} << 40;
  // Under ulimit -v, two views and each device's window must fit beside the program.
  constexpr std::uint64_t shareOfLimit = 16;
  return std::min(largest, std::bit_floor(os::addressSpaceLimit() / shareOfLimit));
}

struct PreloadedHeap {
  static constexpr const char* symbol = "adsmInternalPreloadedHeap";  // a function that returns it, or null

  // The first half of the arena is libadsm's own. Slabs come after large objects.
  Range arena, largeObjects, slabs;
  std::atomic<std::uint64_t> slabsEnd = 0;  // of those that were ever used
  std::atomic<std::uint64_t> version = 0;   // changes with the large objects

  // While this is on, the thread's allocations, and those of threads that it starts, come from libc. Returns
  // what it was.
  bool (*setPrivate)(bool on) = nullptr;

  // Visits the large objects with bytes in a range, in order. Only with `setPrivate` on.
  void (*forEachUnpromoted)(Range range, void (*visit)(Range object, void* state), void* state) = nullptr;
  // Marks the object at an address as promoted, and returns it. Empty if it is already, or is not to be.
  Range (*promote)(std::uint64_t address) = nullptr;
  bool (*forbidPromotion)(std::uint64_t address) = nullptr;  // false if it is too late
  void (*wishPromotion)(std::uint64_t address) =
      nullptr;  // even if it is smaller than most that are promoted

  // For the trace: who allocated an object that may be promoted. Known only while the flag is set.
  std::atomic<bool> recordsCallers = false;
  os::Stack (*callersOf)(std::uint64_t object) = nullptr;

  // `free` hands a promoted object to libadsm, which gives it back once it is private memory again, and zero.
  std::atomic<void (*)(void* object)> releasePromoted = nullptr;
  void (*recycle)(std::uint64_t object) = nullptr;

  bool holds(std::uint64_t address) const {
    return largeObjects.contains(address) || slabs.contains(address);
  }
};

// For libadsm: null if the process has no such heap.
PreloadedHeap* preloadedHeap();

// Turns `setPrivate` on or off for its lifetime.
class PrivateAllocations {
 public:
  explicit PrivateAllocations(bool on = true)
      : heap_(preloadedHeap()), was_(heap_ != nullptr && heap_->setPrivate(on)) {}
  ~PrivateAllocations() {
    if (heap_ != nullptr) heap_->setPrivate(was_);
  }
  PrivateAllocations(const PrivateAllocations&) = delete;
  PrivateAllocations& operator=(const PrivateAllocations&) = delete;

 private:
  PreloadedHeap* heap_;
  bool was_;
};

}  // namespace adsm::memory
