// The story of each allocation, for the trace: where it was made, what it has cost, and who held which part.
// Used under the runtime's lock. Without a trace it records nothing.
#pragma once

#include <adsm/adsm.h>

#include <array>
#include <memory>
#include <vector>

#include "libadsm/memory/region.hpp"
#include "libadsm/trace/sites.hpp"
#include "libadsm/trace/timeline.hpp"

namespace adsm::memory {

struct Story {
  static constexpr std::size_t slices = 64, mostRows = 256;
  struct Row {
    std::uint64_t time = 0;
    std::array<std::uint32_t, slices> holders{};  // bit 0 is the host; 0 means never written
  };

  trace::AllocationTag tag;
  std::uint64_t size = 0;
  std::uint64_t hostToDeviceBytes = 0, deviceToHostBytes = 0, deviceToDeviceBytes = 0;
  // A bounce is the start of sending back to a device what was fetched from one.
  std::uint64_t bounces = 0, bouncedBytes = 0;
  std::vector<Row> map;  // only for the largest allocations

  std::uint64_t traffic() const { return hostToDeviceBytes + deviceToHostBytes + deviceToDeviceBytes; }

 private:
  friend class Ledger;
  const Region* region_ = nullptr;  // null once it is freed
  RangeMap<bool> fetched_{false};
  bool lastWentToHost_ = false;
  std::uint64_t mappedVersion_ = UINT64_MAX, rowSpacing_ = 1;
};

class Ledger {
 public:
  static constexpr std::size_t mostMapped = 16, mostTold = 64;

  void add(Region& region, const os::Stack& callers);
  void remove(Region& region);
  static void noteCopy(const Region* region, Place from, Place to, const RangeSet& ranges);
  // Adds a row to each map whose holders have changed.
  void look();

  // Those with maps, and the others that bounced or moved most, in the order of allocation.
  std::vector<const Story*> stories(Directory& directory) const;
  trace::Sites& sites() { return sites_; }

 private:
  using Stories = std::vector<std::shared_ptr<Story>>;
  static void keepCostliest(Stories& stories);
  static void addRow(Story& story);

  trace::Sites sites_;
  std::uint32_t count_ = 0;
  Stories mapped_, freed_;
};

inline trace::AllocationTag tagOf(const Region* region) {
  return region != nullptr && region->story ? region->story->tag : trace::AllocationTag{};
}

}  // namespace adsm::memory
