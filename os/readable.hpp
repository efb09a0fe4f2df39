#pragma once

#include <cstdint>

namespace adsm::os {

// Whether these bytes can be read without a fault.
bool isReadable(std::uint64_t address, std::uint64_t bytes);

}  // namespace adsm::os
