// The operations that are linear only for some operands. For others they give an opaque symbol with sound
// bounds.
#pragma once

#include "libadsm/analysis/graph.hpp"
#include "libadsm/analysis/linear.hpp"

namespace adsm::analysis {

// `known` is what holds of the operands.
Form multiply(Algebra& algebra, const Clause& known, const Form& left, const Form& right);

// And, or, and exclusive or, modulo 2^width.
Form bitwise(Algebra& algebra, const Clause& known, Op op, unsigned width, const Form& left,
             const Form& right);

}  // namespace adsm::analysis
