#pragma once

#include "libadsm/runtime/runtime.hpp"

namespace adsm::runtime {

// A module from PTX or a fat binary in memory, which is copied.
Module* registerModule(const std::string& name, std::span<const std::byte> image);

}  // namespace adsm::runtime
