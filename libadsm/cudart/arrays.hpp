// CUDA arrays. They live on the first device, and a cudaArray_t is the driver's handle.
#pragma once

#include "libadsm/cudart/transfer.hpp"

namespace adsm::cudart {

// An element as the driver describes it.
struct ElementFormat {
  CUarray_format format{};
  unsigned channels = 0;
  std::size_t bytes = 0;
};
ElementFormat elementFormat(const cudaChannelFormatDesc& channels);

// These fail if the array is not live.
CUarray driverArray(cudaArray_const_t array);
cudaChannelFormatDesc channelsOf(cudaArray_const_t array);
std::size_t elementBytes(cudaArray_const_t array);
void requireInsideArray(const Place& place, const runtime::Extent& extent);

// A checked transfer with an array at one end or both.
void copyWithArray(const Transfer& transfer, CUstream stream);

}  // namespace adsm::cudart
