#pragma once

#include <cstdint>
#include <map>

#include "libadsm/runtime/runtime.hpp"
#include "libadsm/transfer/range.hpp"

namespace adsm::runtime {

// Allocations outside the arena that devices can reach: pinned and registered host memory, and foreign code's
// device memory. Used under the runtime's lock.
class OutsideMemory {
 public:
  void add(const Allocation& allocation) {
    for (const void* base : {allocation.base, allocation.devicePointer})
      byBase_[addressOf(base)] = allocation;
  }

  void remove(Allocation allocation) {
    for (const void* base : {allocation.base, allocation.devicePointer}) byBase_.erase(addressOf(base));
  }

  bool empty() const { return byBase_.empty(); }

  // By its host or its device address. `offset` is then the pointer's place in it.
  const Allocation* find(const void* pointer, std::uint64_t* offset = nullptr) const {
    auto found = byBase_.upper_bound(addressOf(pointer));
    if (found == byBase_.begin()) return nullptr;
    const std::uint64_t inside = addressOf(pointer) - (--found)->first;
    if (offset != nullptr) *offset = inside;
    return inside < found->second.bytes ? &found->second : nullptr;
  }

 private:
  std::map<std::uint64_t, Allocation> byBase_;
};

}  // namespace adsm::runtime
