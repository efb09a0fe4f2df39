// The values that a linear form takes where a clause holds.
#pragma once

#include <boost/container/small_vector.hpp>
#include <vector>

#include "libadsm/analysis/linear.hpp"

namespace adsm::analysis {

// The numbers start + i0 * steps[0].stride + ..., for all i below the counts. Strides are positive.
struct Lattice {
  struct Step {
    Wide stride = 0, count = 0;
  };
  Wide start = 0;
  boost::container::small_vector<Step, 4> steps;
  bool exact = false;  // the form really takes each of these values
};

// Together the lattices hold every value. The time does not depend on the sizes of the symbols' ranges.
std::vector<Lattice> project(const Algebra& algebra, const Terms& terms, const Clause& clause,
                             Budget& budget);

}  // namespace adsm::analysis
