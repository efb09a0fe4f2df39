#pragma once

#include <string_view>

namespace adsm::os {

// Whether the program, or a library loaded in it, refers to this symbol without defining it.
bool isImported(std::string_view symbol);

}  // namespace adsm::os
