// Runs isl's scheduler, and cuts its tree into host loops and kernels.
#pragma once

#include <algorithm>

#include "apps/map/schedule.hpp"

namespace adsm::map {

// A kernel, or host code: a loop around its one child, or a sequence.
struct Step {
  std::vector<Kernel::Part> parts;
  std::vector<Step> children;
  bool isLoop = false;

  bool isSerial() const { return children.empty() && parts[0].axes.empty(); }
  bool hasLoop() const { return isLoop || std::ranges::any_of(children, &Step::hasLoop); }
};

Step planSteps(const Model& model, const UnionMap& dependences);

// From instances to their launches, or to their threads.
UnionMap valuesOf(const std::vector<Kernel::Part>& parts, bool withAxes);
Set pointsOf(const UnionMap& map);  // its range

}  // namespace adsm::map
