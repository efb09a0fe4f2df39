// Compiles generated C with the system's compiler, and keeps the result on disk for later processes.
#pragma once

#include <cstdint>
#include <string>

#include "os/library.hpp"

namespace adsm::vgpu {

enum class Optimisation : std::uint8_t { quickToCompile, quickToRun };

// Any thread may call it. Throws std::runtime_error, with what the compiler said.
os::Library loadCompiled(const std::string& source, Optimisation optimisation);

}  // namespace adsm::vgpu
