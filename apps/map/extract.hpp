#pragma once

#include "apps/map/model.hpp"

namespace adsm::map {

// Fills in the model from its source. Throws a Refusal for what it cannot describe exactly.
void extract(Model& model, const Unit& unit, const Arithmetic& arithmetic);

}  // namespace adsm::map
