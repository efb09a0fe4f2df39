#pragma once

#include "libadsm/transfer/range.hpp"
#include "os/sparse_memory.hpp"

namespace adsm::preload {

// Reserved addresses that become memory from the front, so that a core dump holds only what was used.
class Zone {
 public:
  constexpr Zone() = default;
  explicit Zone(Range all) : all_(all), usableEnd_(all.begin) {}

  bool reach(std::uint64_t end) {
    constexpr std::uint64_t step = 16 << 20;
    if (end <= usableEnd_) return true;
    const Range added = Range{usableEnd_, roundUp(end, step)} & all_;
    if (end > all_.end || !os::mapSparseAt(pointerTo(added.begin), added.size())) return false;
    usableEnd_ = added.end;
    return true;
  }

 private:
  Range all_;
  std::uint64_t usableEnd_ = 0;
};

}  // namespace adsm::preload
