#pragma once

#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {

// The driver says what kind of fault stopped the device. This adds which kernel, why, and the way out.
Error explainFailure(const Context& context, const Error& error);

}  // namespace adsm::runtime
