// The clauses of a for loop. What does not have the expected form is a Refusal.
#pragma once

#include "apps/map/syntax.hpp"

namespace adsm::map {

// Of steps, and of constants that multiply a counter.
inline constexpr long largestFactor = 1L << 22;

const Node& startOf(const Node& loop);  // the declaration or assignment of its counter
long stepOf(const Node& loop, const Variable* variable);
std::vector<const Node*> conjunctsOf(const Node& condition);

}  // namespace adsm::map
