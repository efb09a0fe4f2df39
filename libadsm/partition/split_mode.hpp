#pragma once

#include <cstdint>

namespace adsm::partition {

enum class SplitMode : std::uint8_t { automatic, always, never };

}  // namespace adsm::partition
