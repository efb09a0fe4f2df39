#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "libadsm/transfer/range.hpp"

namespace adsm::memory {

// Hands out addresses by best fit. It never touches them.
class AddressSpace {
 public:
  explicit AddressSpace(Range all) { give(all); }

  std::optional<Range> take(std::uint64_t bytes, std::uint64_t alignment);
  bool takeNext(Range range);  // which begins where something that is taken ends
  void give(Range range);

 private:
  void remove(Range range);

  std::map<std::uint64_t, std::uint64_t> endByBegin_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> bySize_;  // size, begin
};

}  // namespace adsm::memory
