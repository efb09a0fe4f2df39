// Makes the shares of one cut safe to run on different devices, by the first rung that does it for each
// array (docs/splitting.md).
#pragma once

#include <span>

#include "libadsm/partition/survey.hpp"

namespace adsm::partition {

struct Cut {
  std::vector<Share> shares;
  std::vector<DeviceModel> devices;  // one for each share
  bool saveMemory = false;           // whatever it costs in traffic, and whatever the hints say
};

// `allocations` are those that the launch touches. A plan with no parts says why the cut is not safe.
LaunchPlan climbLadder(const PlanRequest& request, const Survey& survey, const Cut& cut,
                       std::span<const Allocation> allocations);

StridedSet bytesOf(std::span<const Allocation> allocations);

}  // namespace adsm::partition
