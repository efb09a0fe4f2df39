#pragma once

#include <functional>

#include "apps/check-protocol/program.hpp"

namespace adsm::check {

// A failing program from which no step can be taken, and in which no value or setting can be made simpler.
Program shrunk(const Program& failing, const std::function<bool(const Program&)>& fails);

}  // namespace adsm::check
