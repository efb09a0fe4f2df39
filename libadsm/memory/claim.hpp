#pragma once

#include <cstdint>
#include <vector>

#include "libadsm/transfer/range.hpp"

namespace adsm::memory {

struct Region;

// What one device's share of a kernel, copy or fill does to memory. Addresses outside allocations are
// ignored.
struct Claim {
  // Coherence's notes on the claim, which make it cheap to repeat. A copy starts without them, so a claim
  // whose ranges are to change must be a new copy.
  struct Notes {
    static constexpr std::uint64_t never = UINT64_MAX;
    struct Piece {
      Region* region;
      RangeSet touched, written;
      std::uint64_t inPlaceAt = never;  // the version of the region's holders in which nothing had to move
    };

    Notes() = default;
    Notes(const Notes&) {}
    Notes& operator=(const Notes&) {  // NOLINT(bugprone-unhandled-self-assignment): nothing is read
      directoryVersion = never;
      return *this;
    }

    std::vector<Piece> pieces;
    RangeSet chunks;
    int device = 0;
    std::uint64_t directoryVersion = never, mappedAt = never;
  };

  int device = 0;
  RangeSet touched;  // includes `written`
  RangeSet written;
  RangeSet blank{};                // of `written`: the work fills it first, so it need not arrive
  std::uint64_t scratchBytes = 0;  // of the window's scratch addresses
  mutable Notes notes{};
};

}  // namespace adsm::memory
