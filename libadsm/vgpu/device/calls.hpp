// The body of each driver call, with cuda.h's signature. A body may throw Failure: exports.cpp wraps them
// all.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <type_traits>

namespace adsm::vgpu::device::calls {

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name being declared
#define ADSM_ENTRY_POINT(name, version) std::remove_pointer_t<PFN_cu##name##_v##version> name;
#include "libadsm/driver/entry_points.def"
#undef ADSM_ENTRY_POINT

}  // namespace adsm::vgpu::device::calls
