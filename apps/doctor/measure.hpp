#pragma once

#include <string>

namespace adsm::doctor {

// Measures the GPUs that the settings name, and gives the text of a profile for ADSM_MODEL. Throws if they
// are virtual and have no model.
std::string measureProfile();

}  // namespace adsm::doctor
