#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "libadsm/memory/range_map.hpp"
#include "libadsm/memory/uses.hpp"

namespace adsm::memory {

// The places whose copy is valid once queued work has run. Never empty.
class Holders {
 public:
  static constexpr Holders only(Place place) { return Holders(bit(place)); }
  // The host's fresh pages are zero, and any device can make its own.
  static constexpr Holders neverWritten() { return Holders(bit(host) | zeroBit); }

  bool has(Place place) const { return (bits_ & bit(place)) != 0; }
  bool isNeverWritten() const { return (bits_ & zeroBit) != 0; }
  std::uint32_t devices() const { return bits_ & (bit(host) - 1); }  // a bit for each
  Holders with(Place place) const { return Holders(bits_ | bit(place)); }
  Holders without(Place place) const { return Holders(bits_ & ~bit(place)); }
  bool operator==(const Holders&) const = default;

 private:
  static constexpr std::uint32_t zeroBit = 2U << host;
  static constexpr std::uint32_t bit(Place place) { return 1U << place; }
  explicit constexpr Holders(std::uint32_t bits) : bits_(bits) {}

  std::uint32_t bits_;
};

// The holders of each byte, and how many bytes each place holds. The host's untouched zeros do not count.
class HolderMap : private RangeMap<Holders> {
 public:
  struct Amount {
    std::uint64_t now = 0, peak = 0;
  };

  HolderMap() : RangeMap(Holders::neverWritten()) {}
  using RangeMap::at, RangeMap::forEach, RangeMap::version, RangeMap::where;
  Amount heldBy(Place place) const { return amounts_[place]; }

  void assign(Range range, Holders holders) {
    update(range, [holders](Holders) { return holders; });
  }

  template <typename Change>
  void update(Range range, const Change& change) {
    std::uint32_t grown = 0;
    forEach(range, [&](Range piece, Holders before) {
      const std::uint32_t after = counted(change(before));
      grown |= after & ~counted(before);
      for (std::uint32_t rest = counted(before) ^ after; rest != 0; rest &= rest - 1) {
        const int place = std::countr_zero(rest);
        amounts_[place].now += (after >> place & 1) != 0 ? piece.size() : -piece.size();
      }
    });
    for (; grown != 0; grown &= grown - 1) {
      Amount& amount = amounts_[std::countr_zero(grown)];
      amount.peak = std::max(amount.peak, amount.now);
    }
    RangeMap::update(range, change);
  }

 private:
  static std::uint32_t counted(Holders holders) {
    return holders.devices() | (holders.has(host) && !holders.isNeverWritten() ? 1U << host : 0);
  }

  std::array<Amount, host + 1> amounts_{};
};

}  // namespace adsm::memory
