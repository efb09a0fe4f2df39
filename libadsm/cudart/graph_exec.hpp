#pragma once

#include "libadsm/cudart/graph.hpp"

namespace adsm::cudart {

// The step that an instantiated graph made from this node.
Schedule::Step& stepOf(cudaGraphExec_t executable, cudaGraphNode_t node);

}  // namespace adsm::cudart
