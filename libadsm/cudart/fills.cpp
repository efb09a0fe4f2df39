// Every form of cudaMemset.
#include <cstring>

#include "libadsm/cudart/allocation.hpp"
#include "libadsm/cudart/capture.hpp"
#include "libadsm/cudart/transfer.hpp"

namespace adsm::cudart {
namespace {

Work byteFill(const runtime::Pitched& destination, int value, const runtime::Extent& extent) {
  if (isEmpty(extent)) return {cudaGraphNodeTypeMemset};
  require(runtime::findAllocation(destination.pointer).has_value());
  require(extent.height * extent.depth == 1 || destination.rowPitch >= extent.width);
  require(extent.depth == 1 || destination.slicePitch >= destination.rowPitch * extent.height);
  return {cudaGraphNodeTypeMemset, [=](CUstream stream) {
            runtime::fill(destination, static_cast<std::uint8_t>(value), extent, stream);
          }};
}

Work pitchedFill(const cudaPitchedPtr& pitched, int value, const cudaExtent& extent) {
  return byteFill({pitched.ptr, pitched.pitch, pitched.pitch * pitched.ysize}, value,
                  {extent.width, extent.height, extent.depth});
}

// The host waits only for memory that it could otherwise see half filled.
cudaError_t fillNow(const cudaPitchedPtr& pitched, int value, const cudaExtent& extent) {
  return call([&] {
    CUstream stream = resolveUncaptured(nullptr);
    pitchedFill(pitched, value, extent).enqueue(stream);
    const auto allocation = runtime::findAllocation(pitched.ptr);
    if (allocation && !isOnDevice(allocation->kind)) runtime::synchronizeStream(stream);
  });
}

}  // namespace

// The runtime fills with bytes, so wider elements are copied from a pattern on the host.
Work fillWork(const cudaMemsetParams& parameters) {
  const std::size_t unit = parameters.elementSize;
  require(unit == 1 || unit == 2 || unit == 4);
  const runtime::Pitched destination{parameters.dst, parameters.pitch};
  const runtime::Extent extent{parameters.width * unit, parameters.height};
  Work work = byteFill(destination, static_cast<int>(parameters.value), extent);
  if (unit == 1 || parameters.value == 0 || isEmpty(extent)) return work;
  work.enqueue = [=, value = parameters.value](CUstream stream) {
    std::vector<std::byte> pattern(extent.width * extent.height);
    for (std::size_t offset = 0; offset < pattern.size(); offset += unit) {
      std::memcpy(&pattern[offset], &value, unit);
    }
    runtime::copy(destination, {pattern.data(), extent.width}, extent, stream);
  };
  return work;
}

}  // namespace adsm::cudart

using namespace adsm::cudart;

extern "C" {

cudaError_t cudaMemset3D(cudaPitchedPtr pitched, int value, cudaExtent extent) {
  return fillNow(pitched, value, extent);
}

cudaError_t cudaMemset2D(void* pointer, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset3D({pointer, pitch, width, height}, value, {width, height, 1});
}

cudaError_t cudaMemset(void* pointer, int value, size_t bytes) {
  return cudaMemset2D(pointer, bytes, value, bytes, 1);
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr pitched, int value, cudaExtent extent, cudaStream_t stream) {
  return call([&] { submit(stream, pitchedFill(pitched, value, extent)); });
}

cudaError_t cudaMemset2DAsync(void* pointer, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return cudaMemset3DAsync({pointer, pitch, width, height}, value, {width, height, 1}, stream);
}

cudaError_t cudaMemsetAsync(void* pointer, int value, size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(pointer, bytes, value, bytes, 1, stream);
}
}
