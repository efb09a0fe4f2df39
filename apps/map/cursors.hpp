// From libclang's values to the mapper's.
#pragma once

#include <clang-c/Index.h>

#include "apps/map/syntax.hpp"

namespace adsm::map {

std::string take(CXString string);
std::vector<CXCursor> childrenOf(CXCursor parent);
unsigned offsetOf(CXSourceLocation location);
Location locate(CXCursor cursor);
Type typeOf(CXType written);
// The cursor's value as a constant of the node's type; the node itself if it has none.
Node evaluated(Node node, CXCursor cursor);

}  // namespace adsm::map
