#pragma once

#include "apps/map/model.hpp"

namespace adsm::map {

// A statement such as `d[i][j] = f(d[i][k], d[k][j])` overwrites, in the middle of a sweep, the row and
// column that the whole sweep reads. Cut into the parts before, at and after them, each part is parallel.
// Returns all the statements with such ones cut; none if there is nothing to cut.
std::vector<Statement> splitAtPivots(const Model& model);

}  // namespace adsm::map
