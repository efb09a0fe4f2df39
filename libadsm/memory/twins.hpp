// Device work on pages that the host may write at any moment, because they are never protected. The host
// always holds them. Work gets a snapshot, their twin, and is waited for; only the bytes that then differ
// from the twin go back. Used under the runtime's lock, which it keeps while it waits.
#pragma once

#include <array>

#include "libadsm/memory/range_map.hpp"
#include "libadsm/memory/window.hpp"

namespace adsm::memory {

class Twins {
 public:
  Twins(transfer::Machine& machine, std::span<const Window> windows, Range arena, Counters& counters);

  void snapshot(const RangeSet& ranges);
  // Uploads the pages of the snapshot that the device lacks.
  void deliver(int device, const RangeSet& ranges);
  // As in the directory, the latest writer of a byte holds it.
  void noteWork(int device, const RangeSet& written, transfer::Fence done);
  // Waits for the work noted so far, and gives the host its results; or drops them.
  void writeBack();
  void abandon();
  void forget(Range pages);

 private:
  std::byte* twinOf(std::uint64_t address) const { return copies_ + (address - arena_.begin); }
  std::byte* resultOf(std::uint64_t address) const { return twinOf(address) + arena_.size(); }
  void download(int device, const RangeSet& ranges);
  void merge(int device, const RangeSet& ranges);
  void waitForWork();

  transfer::Machine& machine_;
  std::span<const Window> windows_;
  Range arena_;
  Counters& counters_;
  std::byte* copies_;
  RangeMap<std::uint32_t> sameOn_{0};  // a bit for each device whose page equals the twin
  std::array<std::uint64_t, ADSM_MAX_DEVICES> unmappings_{};
  std::array<RangeSet, ADSM_MAX_DEVICES> written_;
  transfer::FenceSet work_;
};

}  // namespace adsm::memory
