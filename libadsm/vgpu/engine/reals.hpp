// What the emitters of floating-point instructions share: formats, rounding, and flushing to zero.
#pragma once

#include <optional>
#include <string>

#include "libadsm/vgpu/engine/emitter.hpp"

namespace adsm::vgpu {

bool isPacked(ptx::Type type);  // two halves in one register
bool isNative(ptx::Type type);  // f32 or f64
ptx::Type elementOf(ptx::Type type);
AdsmFormat formatOf(ptx::Type type);
std::optional<AdsmRounding> takeRounding(Emitter& emitter);

// One element of a value that Emitter::read gave, as an f32 or f64, without loss.
std::string widen(const std::string& value, ptx::Type type, int element, bool flush);

// A real value as one element of the type, in the form that Emitter::write takes.
std::string narrow(Emitter& emitter, const std::string& value, ptx::Type type, AdsmRounding rounding);

// Applies the modifiers .ftz (if `flush`), .sat, .relu and .satfinite to what narrow gave.
std::string limit(Emitter& emitter, std::string value, ptx::Type type, bool flush);

std::string packHalves(const std::string& low, const std::string& high);

}  // namespace adsm::vgpu
