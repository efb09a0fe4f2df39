#pragma once

#include <string>
#include <string_view>

namespace adsm::trace {

// Any bytes as a JSON string. What is not UTF-8 becomes U+FFFD.
std::string jsonString(std::string_view text);

}  // namespace adsm::trace
