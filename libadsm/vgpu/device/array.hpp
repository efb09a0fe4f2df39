#pragma once

#include <cstdint>
#include <memory>

#include "libadsm/vgpu/device/memory.hpp"

namespace adsm::vgpu::device {

// A CUDA array: rows and slices, packed without padding.
struct Array {
  CUDA_ARRAY3D_DESCRIPTOR description{};
  std::uint64_t rowBytes = 0, rows = 1, slices = 1;
  Buffer storage;
};

std::shared_ptr<const Array> arrayOf(CUarray handle);  // throws if there is none

}  // namespace adsm::vgpu::device
