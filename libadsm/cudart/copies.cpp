// Copies between linear memory, symbols and peers, and the checks and waits that all copies share.
#include <algorithm>

#include "libadsm/cudart/arrays.hpp"
#include "libadsm/cudart/capture.hpp"
#include "libadsm/cudart/registration.hpp"
#include "libadsm/cudart/transfer.hpp"

namespace adsm::cudart {
namespace {

void check(const Place& place, const runtime::Extent& extent, bool saidToBeDevice, cudaMemcpyKind kind) {
  if (place.array != nullptr) {
    require(saidToBeDevice || kind == cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    return requireInsideArray(place, extent);
  }
  const runtime::Pitched& memory = place.memory;
  require(memory.pointer != nullptr);
  require(extent.height == 1 || memory.rowPitch >= extent.width, cudaErrorInvalidPitchValue);
  require(extent.depth == 1 || memory.slicePitch >= memory.rowPitch * extent.height);
  // Otherwise a stale device pointer would be taken for ordinary host memory.
  require(!saidToBeDevice || runtime::findAllocation(memory.pointer).has_value());
}

Work workFor(const Transfer& transfer) {
  const auto& [destination, source, extent, kind] = transfer;
  require(static_cast<unsigned>(kind) <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  if (isEmpty(extent)) return {cudaGraphNodeTypeMemcpy};
  check(destination, extent, kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice, kind);
  check(source, extent, kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice, kind);
  return {cudaGraphNodeTypeMemcpy, [transfer](CUstream stream) {
            if (transfer.destination.array != nullptr || transfer.source.array != nullptr) {
              return copyWithArray(transfer, stream);
            }
            runtime::copy(transfer.destination.memory, transfer.source.memory, transfer.extent, stream);
          }};
}

bool isDeviceMemory(const Place& place) {
  if (place.array != nullptr) return true;
  const auto allocation = runtime::findAllocation(place.memory.pointer);
  return allocation && allocation->kind == runtime::MemoryKind::device;
}

Transfer linear(void* destination, const void* source, std::size_t bytes, cudaMemcpyKind kind) {
  return {placeAt(destination), placeAt(source), {bytes}, kind};
}

Transfer planar(void* destination, std::size_t destinationPitch, const void* source, std::size_t sourcePitch,
                std::size_t width, std::size_t height, cudaMemcpyKind kind) {
  require(width <= destinationPitch && width <= sourcePitch, cudaErrorInvalidPitchValue);
  return {placeAt(destination, destinationPitch), placeAt(source, sourcePitch), {width, height}, kind};
}

Place placeFor(cudaArray_const_t array, const cudaPitchedPtr& pitched, cudaPos position) {
  require((array == nullptr) != (pitched.ptr == nullptr));
  if (array != nullptr) return placeIn(array, {position.x * elementBytes(array), position.y, position.z});
  const std::size_t slicePitch = pitched.pitch * pitched.ysize;
  const std::size_t offset = position.z * slicePitch + position.y * pitched.pitch + position.x;
  return placeAt(static_cast<char*>(pitched.ptr) + offset, pitched.pitch, slicePitch);
}

// Serves cudaMemcpy3DParms and cudaMemcpy3DPeerParms. Where there is an array, the width counts its elements.
template <typename Parameters>
Transfer spatial(const Parameters& given, cudaMemcpyKind kind) {
  cudaArray_const_t array = given.srcArray != nullptr ? given.srcArray : given.dstArray;
  const std::size_t unit = array != nullptr ? elementBytes(array) : 1;
  return {placeFor(given.dstArray, given.dstPtr, given.dstPos),
          placeFor(given.srcArray, given.srcPtr, given.srcPos),
          {given.extent.width * unit, given.extent.height, given.extent.depth},
          kind};
}

Transfer betweenPeers(const cudaMemcpy3DPeerParms& given) {
  requireDevice(given.dstDevice);
  requireDevice(given.srcDevice);
  return spatial(given, cudaMemcpyDeviceToDevice);
}

Transfer betweenPeers(void* destination, int destinationDevice, const void* source, int sourceDevice,
                      std::size_t bytes) {
  requireDevice(destinationDevice);
  requireDevice(sourceDevice);
  return linear(destination, source, bytes, cudaMemcpyDeviceToDevice);
}

void* insideSymbol(const void* symbol, std::size_t bytes, std::size_t offset) {
  const std::span<std::byte> storage = symbolStorage(symbol);
  require(offset <= storage.size() && bytes <= storage.size() - offset);
  return storage.data() + offset;
}

Transfer toSymbol(const void* symbol, const void* source, std::size_t bytes, std::size_t offset,
                  cudaMemcpyKind kind) {
  require(kind != cudaMemcpyHostToHost && kind != cudaMemcpyDeviceToHost, cudaErrorInvalidMemcpyDirection);
  return linear(insideSymbol(symbol, bytes, offset), source, bytes, kind);
}

Transfer fromSymbol(void* destination, const void* symbol, std::size_t bytes, std::size_t offset,
                    cudaMemcpyKind kind) {
  require(kind != cudaMemcpyHostToHost && kind != cudaMemcpyHostToDevice, cudaErrorInvalidMemcpyDirection);
  return linear(destination, insideSymbol(symbol, bytes, offset), bytes, kind);
}

Place placeFor(const cudaMemcpy3DOperand& operand, const cudaExtent& extent, std::size_t unit) {
  if (operand.type == cudaMemcpyOperandTypeArray) {
    const auto& [array, offset] = operand.op.array;
    return placeIn(array, {offset.x * unit, offset.y, offset.z});
  }
  require(operand.type == cudaMemcpyOperandTypePointer);
  const auto& memory = operand.op.ptr;
  const std::size_t rowPitch = (memory.rowLength != 0 ? memory.rowLength : extent.width) * unit;
  return placeAt(memory.ptr, rowPitch,
                 rowPitch * (memory.layerHeight != 0 ? memory.layerHeight : extent.height));
}

Transfer batched(const cudaMemcpy3DBatchOp& operation) {
  const cudaMemcpy3DOperand& typed =
      operation.src.type == cudaMemcpyOperandTypeArray ? operation.src : operation.dst;
  const std::size_t unit = typed.type == cudaMemcpyOperandTypeArray ? elementBytes(typed.op.array.array) : 1;
  const cudaExtent& extent = operation.extent;
  return {placeFor(operation.dst, extent, unit),
          placeFor(operation.src, extent, unit),
          {extent.width * unit, extent.height, extent.depth}};
}

}  // namespace

// As in CUDA, the host does not wait for a copy within device memory.
cudaError_t copyNow(const std::function<Transfers()>& describe) {
  return call([&] {
    CUstream stream = resolveUncaptured(nullptr);
    for (const Transfer& transfer : describe()) {
      workFor(transfer).enqueue(stream);
      if (!isDeviceMemory(transfer.destination) || !isDeviceMemory(transfer.source)) {
        runtime::synchronizeStream(stream);
      }
    }
  });
}

cudaError_t copyAsync(cudaStream_t stream, const std::function<Transfers()>& describe) {
  return call([&] {
    for (const Transfer& transfer : describe()) submit(stream, workFor(transfer));
  });
}

Work copyWork(void* destination, const void* source, std::size_t bytes, cudaMemcpyKind kind) {
  return workFor(linear(destination, source, bytes, kind));
}

Work copyWork(const cudaMemcpy3DParms& parameters) {
  return workFor(spatial(parameters, parameters.kind));
}

Work copyToSymbolWork(const void* symbol, const void* source, std::size_t bytes, std::size_t offset,
                      cudaMemcpyKind kind) {
  return workFor(toSymbol(symbol, source, bytes, offset, kind));
}

Work copyFromSymbolWork(void* destination, const void* symbol, std::size_t bytes, std::size_t offset,
                        cudaMemcpyKind kind) {
  return workFor(fromSymbol(destination, symbol, bytes, offset, kind));
}

}  // namespace adsm::cudart

using namespace adsm::cudart;

extern "C" {

ADSM_COPY(cudaMemcpy, linear(destination, source, bytes, kind), void* destination, const void* source,
          size_t bytes, cudaMemcpyKind kind)
ADSM_COPY(cudaMemcpy2D, planar(destination, destinationPitch, source, sourcePitch, width, height, kind),
          void* destination, size_t destinationPitch, const void* source, size_t sourcePitch, size_t width,
          size_t height, cudaMemcpyKind kind)
ADSM_COPY(cudaMemcpy3D, spatial(at(parameters), at(parameters).kind), const cudaMemcpy3DParms* parameters)
ADSM_COPY(cudaMemcpyPeer, betweenPeers(destination, destinationDevice, source, sourceDevice, bytes),
          void* destination, int destinationDevice, const void* source, int sourceDevice, size_t bytes)
ADSM_COPY(cudaMemcpy3DPeer, betweenPeers(at(parameters)), const cudaMemcpy3DPeerParms* parameters)
ADSM_COPY(cudaMemcpyToSymbol, toSymbol(symbol, source, bytes, offset, kind), const void* symbol,
          const void* source, size_t bytes, size_t offset, cudaMemcpyKind kind)
ADSM_COPY(cudaMemcpyFromSymbol, fromSymbol(destination, symbol, bytes, offset, kind), void* destination,
          const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind)

// A batch's attributes only allow its sources to be read out of stream order; reading them in order is right
// too.
cudaError_t cudaMemcpyBatchAsync(void* const* destinations, const void* const* sources, const size_t* sizes,
                                 size_t count, cudaMemcpyAttributes*, size_t*, size_t, cudaStream_t stream) {
  return copyAsync(stream, [&] {
    require(destinations != nullptr && sources != nullptr && sizes != nullptr);
    Transfers transfers;
    for (std::size_t index = 0; index < count; ++index) {
      transfers.push_back(linear(destinations[index], sources[index], sizes[index], cudaMemcpyDefault));
    }
    return transfers;
  });
}

cudaError_t cudaMemcpy3DBatchAsync(size_t count, cudaMemcpy3DBatchOp* operations, unsigned long long flags,
                                   cudaStream_t stream) {
  return copyAsync(stream, [&] {
    require(operations != nullptr && flags == 0);
    Transfers transfers(count);
    std::transform(operations, operations + count, transfers.begin(), batched);
    return transfers;
  });
}
}
