// Divides the share of each device further, into parts that run one after the other.
#pragma once

#include "libadsm/partition/cost.hpp"
#include "libadsm/partition/survey.hpp"

namespace adsm::partition {

// Each takes a plan with one part for each of `pieces`, and leaves it as it is if it cannot help.

// Runs the thread blocks that need no halo first, while the halo arrives. The grid is cut along `axis`.
void overlapHalos(LaunchPlan& plan, std::span<const Piece> pieces, int axis, const Survey& survey,
                  const CostModel& model);

// Makes rounds of which each fits in its device's memory, and says whether it could.
bool fitInRounds(LaunchPlan& plan, std::span<const Piece> pieces, const Survey& survey,
                 const CostModel& model);

// Makes rounds, so that one's upload, another's kernel and a third's download overlap.
void pipeline(LaunchPlan& plan, std::span<const Piece> pieces, const Survey& survey, const CostModel& model);

}  // namespace adsm::partition
