// Compares the plans of one launch. Its rates are round figures for a current GPU: they rank plans, and
// predict no time.
#pragma once

#include "libadsm/partition/plan.hpp"

namespace adsm::partition {

// Under `auto`, arrays from this size up are expected to be split, and are spread before their first launch.
inline constexpr std::uint64_t likelySplitBytes = std::uint64_t{16} << 20;

class CostModel {
 public:
  CostModel(const LaunchPlan::Part& whole, const PlanRequest& request);

  bool fitsOneDevice() const;
  bool couldGain() const;  // whether even a perfect split would beat one device
  double seconds(const LaunchPlan& plan) const;
  // For a launch that is split whatever it costs: more devices first, then less traffic.
  bool spreadsBetter(const LaunchPlan& plan, const LaunchPlan& other) const;
  bool isIdeal(const LaunchPlan& plan) const;  // no other axis could do noticeably better

 private:
  double extraBytes(const LaunchPlan& plan) const;

  const PlanRequest& request_;
  double wholeBytes_, wholeSeconds_;
};

}  // namespace adsm::partition
