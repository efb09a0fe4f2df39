// Bounds on floating-point values, for indices that are computed through them.
#pragma once

#include <functional>
#include <optional>

#include "libadsm/analysis/graph.hpp"
#include "libadsm/analysis/interval.hpp"

namespace adsm::analysis {

// The bounds of a node that is an integer, or the bits of a float, read as signed or not.
using IntegerBounds = std::function<Interval(NodeId id, bool isSigned)>;

// Of a `realToInteger` node. They allow for any rounding and for the approximate instructions.
Interval integerBoundsOf(const Graph& graph, const Node& node, const IntegerBounds& integerBounds,
                         Budget& budget);

}  // namespace adsm::analysis
