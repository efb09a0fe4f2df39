#pragma once

#include "apps/map/syntax.hpp"

namespace adsm::map {

// `text` comes from the system's preprocessor, so macros mean what they will to the system's compiler.
// `flags` are those of the user's that change the language.
Unit readUnit(std::string text, const std::vector<std::string>& flags);

}  // namespace adsm::map
