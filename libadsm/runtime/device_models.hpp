#pragma once

#include "libadsm/partition/plan.hpp"
#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {

// The machine as the planner sees it, found at the first call. Under the runtime's lock.
const std::vector<partition::DeviceModel>& deviceModels(Context& context);

}  // namespace adsm::runtime
