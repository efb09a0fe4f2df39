// The preloaded heap's objects that have pages of their own. Any thread may call it. Its lock comes after the
// runtime's and before those of the small objects, which hold its records.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "libadsm/memory/address_space.hpp"
#include "libadsm/memory/preloaded_heap.hpp"
#include "libadsm/memory/range_map.hpp"
#include "libadsm/preload/zone.hpp"

namespace adsm::preload {

class LargeObjects {
 public:
  explicit LargeObjects(memory::PreloadedHeap& heap)
      : heap_(heap), zone_(heap.largeObjects), addresses_(heap.largeObjects) {}

  void* allocate(std::size_t bytes, std::size_t alignment, bool zeroed);  // null if it does not fit
  bool release(void* pointer);                                            // false if no object begins there
  bool resizeInPlace(void* pointer, std::size_t bytes);
  Range objectAt(std::uint64_t address);  // the one with it in its pages; or empty

  // These are described in PreloadedHeap.
  void forEachUnpromoted(Range range, void (*visit)(Range, void*), void* state);
  Range promote(std::uint64_t address);
  bool forbidPromotion(std::uint64_t address);
  void wishPromotion(std::uint64_t address);
  os::Stack callersOf(std::uint64_t begin);
  void recycle(std::uint64_t begin);

  std::mutex& mutex() { return mutex_; }

 private:
  enum class State : std::uint8_t { promotable, staysPrivate, promoted, leaving };
  struct Object {
    Range bytes;
    State state = State::promotable;
    bool isWished = false;
    std::unique_ptr<os::Stack> callers;
  };

  Object* find(std::uint64_t address);
  RangeSet reuse(Range pages);
  void giveBack(Range pages);

  memory::PreloadedHeap& heap_;
  std::mutex mutex_;
  Zone zone_;
  memory::AddressSpace addresses_;
  std::map<std::uint64_t, Object> objects_;  // by their first address
  memory::RangeMap<bool> dirty_{false};      // free pages that the system has not been given yet
  std::uint64_t dirtyBytes_ = 0;
};

}  // namespace adsm::preload
