// Decides how one launch is cut, and what memory each piece needs. A pure function: it touches no device.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "libadsm/analysis/footprint.hpp"
#include "libadsm/partition/explanation.hpp"
#include "libadsm/partition/rewrite.hpp"
#include "libadsm/partition/split_mode.hpp"
#include "libadsm/transfer/range.hpp"

namespace adsm::partition {

struct PlanRequest {
  ptx::Dim3 grid;
  std::function<analysis::Footprint(const analysis::Box&)> footprint;
  bool communicates = false;  // its thread blocks may expect to see each other's writes
  RangeSet alsoReads;         // by every thread block: constants and textures

  Range arena;
  // The bytes of the allocation that holds an address.
  std::function<std::optional<Range>(std::uint64_t)> allocationAt;

  SplitMode mode = SplitMode::automatic;
  int devices = 1;
  std::uint64_t deviceBytes = UINT64_MAX;  // the memory of the smallest
  bool outsideIsPortable = true;  // every device can read the memory outside the arena that kernels use
};

struct LaunchPlan {
  struct Part {
    analysis::Box box;
    RangeSet touched;  // in the arena; includes `written`
    RangeSet written;
    double instructions = 0;
  };

  std::vector<Part> parts;  // part i runs on device i; a single one may run on any
  RangeSet overwritten;     // certainly written, and never read
  std::vector<RangeCheck> checks;
  std::vector<Bounds> bounds;
  bool goesOutside = false;  // it may use memory outside the arena, which the directory cannot order
  Explanation why;
};

LaunchPlan makePlan(const PlanRequest& request);

}  // namespace adsm::partition
