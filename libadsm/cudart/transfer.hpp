// The one form to which every CUDA copy is reduced.
#pragma once

#include "libadsm/cudart/work.hpp"

namespace adsm::cudart {

// One end of a copy: linear memory, or a position in a CUDA array.
struct Place {
  runtime::Pitched memory;
  cudaArray_const_t array = nullptr;
  cudaPos position{};  // in an array; x is in bytes
};

inline Place placeAt(const void* pointer, std::size_t rowPitch = 0, std::size_t slicePitch = 0) {
  return {{const_cast<void*>(pointer), rowPitch, slicePitch}};
}

inline Place placeIn(cudaArray_const_t array, cudaPos position) {
  require(array != nullptr, cudaErrorInvalidResourceHandle);
  return {{}, array, position};
}

inline bool isEmpty(const runtime::Extent& extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

struct Transfer {
  Place destination, source;
  runtime::Extent extent;
  cudaMemcpyKind kind = cudaMemcpyDefault;
};

// The blocking and the asynchronous form of a call. `describe` returns its transfers.
using Transfers = std::vector<Transfer>;
cudaError_t copyNow(const std::function<Transfers()>& describe);
cudaError_t copyAsync(cudaStream_t stream, const std::function<Transfers()>& describe);

}  // namespace adsm::cudart

// Defines both forms of a call. `transfers` describes the copy from the parameters that follow it.
#define ADSM_COPY(name, transfers, ...)                             \
  cudaError_t name(__VA_ARGS__) {                                   \
    return copyNow([&] { return Transfers{transfers}; });           \
  }                                                                 \
  cudaError_t name##Async(__VA_ARGS__, cudaStream_t stream) {       \
    return copyAsync(stream, [&] { return Transfers{transfers}; }); \
  }
