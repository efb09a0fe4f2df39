#include "libadsm/cudart/arrays.hpp"

#include <algorithm>

#include "libadsm/cudart/allocation.hpp"
#include "libadsm/cudart/reset.hpp"
#include "libadsm/cudart/table.hpp"

namespace adsm::cudart {
namespace {

struct ArrayInfo {
  cudaChannelFormatDesc channels{};
  cudaExtent extent{};  // in elements; 0 for a dimension that it lacks
  unsigned flags = 0;
};
using Arrays = Table<cudaArray_const_t, ArrayInfo>;

struct FormatRow {
  cudaChannelFormatKind kind;
  int bits;
  CUarray_format format;
};
constexpr std::array formats{
    FormatRow{cudaChannelFormatKindUnsigned, 8, CU_AD_FORMAT_UNSIGNED_INT8},
    FormatRow{cudaChannelFormatKindUnsigned, 16, CU_AD_FORMAT_UNSIGNED_INT16},
    FormatRow{cudaChannelFormatKindUnsigned, 32, CU_AD_FORMAT_UNSIGNED_INT32},
    FormatRow{cudaChannelFormatKindSigned, 8, CU_AD_FORMAT_SIGNED_INT8},
    FormatRow{cudaChannelFormatKindSigned, 16, CU_AD_FORMAT_SIGNED_INT16},
    FormatRow{cudaChannelFormatKindSigned, 32, CU_AD_FORMAT_SIGNED_INT32},
    FormatRow{cudaChannelFormatKindFloat, 16, CU_AD_FORMAT_HALF},
    FormatRow{cudaChannelFormatKindFloat, 32, CU_AD_FORMAT_FLOAT},
};

ArrayInfo infoOf(cudaArray_const_t array) {
  return immortal<Arrays>().get(array, cudaErrorInvalidResourceHandle);
}

CUarray handleOf(cudaArray_const_t array) {
  return reinterpret_cast<CUarray>(const_cast<cudaArray_t>(array));
}

void destroy(cudaArray_const_t array) {
  runtime::removeArray(handleOf(array));
  const driver::Driver& driver = runtime::firstDevice().driver;
  driver.check(driver.ArrayDestroy(handleOf(array)), "free a CUDA array");
}

// One end of a copy as the driver takes it. Shared memory stays resident on the first device until `finish`.
struct DriverEnd {
  CUmemorytype type = CU_MEMORYTYPE_ARRAY;
  CUarray array = nullptr;
  void* address = nullptr;
  std::size_t rows = 0;  // in a slice

  DriverEnd(const Place& place, const runtime::Extent& extent, adsmAccess_t access, CUstream stream) {
    if (place.array != nullptr) {
      array = driverArray(place.array);
      return;
    }
    const auto& [pointer, rowPitch, slicePitch] = place.memory;
    rows = extent.depth > 1 ? slicePitch / rowPitch : extent.height;
    type = isOnDevice(pointer) ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    const std::size_t span = (extent.depth - 1) * slicePitch + (extent.height - 1) * rowPitch + extent.width;
    address =
        type == CU_MEMORYTYPE_DEVICE ? runtime::beginDeviceAccess(pointer, span, access, stream) : pointer;
  }

  void finish(const Place& place, CUstream stream) const {
    if (type == CU_MEMORYTYPE_DEVICE) runtime::endDeviceAccess(place.memory.pointer);
    // The program may reuse pageable memory as soon as the call returns.
    if (type == CU_MEMORYTYPE_HOST && !runtime::findAllocation(address)) runtime::synchronizeStream(stream);
  }
};

// The deprecated one-dimensional copies run on from one row of an array into the next.
Transfers wrapping(Place destination, Place source, std::size_t bytes, cudaMemcpyKind kind) {
  const auto rowBytes = [](const Place& place) {
    return infoOf(place.array).extent.width * elementBytes(place.array);
  };
  Transfers transfers;
  while (bytes != 0) {
    runtime::Extent extent{bytes};
    bool wholeRows = true;
    for (const Place* place : {&destination, &source}) {
      if (place->array == nullptr) continue;
      require(place->position.x < rowBytes(*place));
      extent.width = std::min(extent.width, rowBytes(*place) - place->position.x);
    }
    for (const Place* place : {&destination, &source}) {
      wholeRows = wholeRows && (place->array == nullptr || extent.width == rowBytes(*place));
    }
    if (wholeRows) extent.height = bytes / extent.width;
    destination.memory.rowPitch = source.memory.rowPitch = extent.width;
    transfers.push_back({destination, source, extent, kind});

    const std::size_t moved = extent.width * extent.height;
    bytes -= moved;
    for (Place* place : {&destination, &source}) {
      if (place->array == nullptr) {
        place->memory.pointer = static_cast<char*>(place->memory.pointer) + moved;
        continue;
      }
      requireInsideArray(*place, extent);
      const std::size_t end = place->position.x + moved;
      place->position = {end % rowBytes(*place), place->position.y + end / rowBytes(*place), 0};
    }
  }
  return transfers;
}

Place placeIn(cudaArray_const_t array, std::size_t x, std::size_t y) {
  return cudart::placeIn(array, {x, y, 0});
}

Transfer rectangle(const Place& destination, const Place& source, std::size_t width, std::size_t height,
                   cudaMemcpyKind kind) {
  return {destination, source, {width, height}, kind};
}

}  // namespace

ElementFormat elementFormat(const cudaChannelFormatDesc& channels) {
  if (channels.f > cudaChannelFormatKindNone) refuse("a packed, normalized or compressed channel format");
  const auto* row = std::ranges::find_if(
      formats, [&](const FormatRow& entry) { return entry.kind == channels.f && entry.bits == channels.x; });
  const unsigned count = channels.y == 0 ? 1 : channels.z == 0 ? 2 : 4;
  const int upperBits = count == 4 ? channels.x : 0;
  require(row != formats.end() && (count == 1 || channels.y == channels.x) && channels.z == upperBits &&
              channels.w == upperBits,
          cudaErrorInvalidChannelDescriptor);
  return {row->format, count, std::size_t{count} * row->bits / 8};
}

CUarray driverArray(cudaArray_const_t array) {
  infoOf(array);
  return handleOf(array);
}

cudaChannelFormatDesc channelsOf(cudaArray_const_t array) {
  return infoOf(array).channels;
}

std::size_t elementBytes(cudaArray_const_t array) {
  return elementFormat(channelsOf(array)).bytes;
}

void requireInsideArray(const Place& place, const runtime::Extent& extent) {
  const auto fits = [](std::size_t start, std::size_t length, std::size_t size) {
    size = std::max<std::size_t>(size, 1);
    return start <= size && length <= size - start;
  };
  const cudaExtent size = infoOf(place.array).extent;
  require(fits(place.position.x, extent.width, size.width * elementBytes(place.array)) &&
          fits(place.position.y, extent.height, size.height) &&
          fits(place.position.z, extent.depth, size.depth));
}

void copyWithArray(const Transfer& transfer, CUstream stream) {
  const auto& [destination, source, extent, kind] = transfer;
  // The bytes between a destination's rows must survive, so it is read as well as written.
  const DriverEnd to(destination, extent, adsmAccessReadWrite, stream),
      from(source, extent, adsmAccessRead, stream);
  const CUDA_MEMCPY3D copy{.srcXInBytes = source.position.x,
                           .srcY = source.position.y,
                           .srcZ = source.position.z,
                           .srcMemoryType = from.type,
                           .srcHost = from.address,
                           .srcDevice = reinterpret_cast<CUdeviceptr>(from.address),
                           .srcArray = from.array,
                           .srcPitch = std::max(source.memory.rowPitch, extent.width),
                           .srcHeight = from.rows,
                           .dstXInBytes = destination.position.x,
                           .dstY = destination.position.y,
                           .dstZ = destination.position.z,
                           .dstMemoryType = to.type,
                           .dstHost = to.address,
                           .dstDevice = reinterpret_cast<CUdeviceptr>(to.address),
                           .dstArray = to.array,
                           .dstPitch = std::max(destination.memory.rowPitch, extent.width),
                           .dstHeight = to.rows,
                           .WidthInBytes = extent.width,
                           .Height = extent.height,
                           .Depth = extent.depth};
  const driver::Driver& driver = runtime::firstDevice().driver;
  CUresult result = CUDA_SUCCESS;
  runtime::enqueueForeign(stream, [&](CUstream queue) { result = driver.Memcpy3DAsync(&copy, queue); });
  runtime::changeArray(to.array);
  to.finish(destination, stream);
  from.finish(source, stream);
  driver.check(result, "copy to or from a CUDA array");
}

void resetArrays() {
  for (const auto& entry : immortal<Arrays>().takeAll()) destroy(entry.first);
}

}  // namespace adsm::cudart

using namespace adsm;
using namespace adsm::cudart;

extern "C" {

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

// The runtime and the driver number an array's flags alike.
cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* channels, cudaExtent extent,
                              unsigned flags) {
  return call([&] {
    at(array) = nullptr;
    if ((flags & (cudaArraySparse | cudaArrayDeferredMapping)) != 0)
      refuse("a sparse or deferred CUDA array");
    const ElementFormat element = elementFormat(at(channels));
    const CUDA_ARRAY3D_DESCRIPTOR shape{extent.width,   extent.height,    extent.depth,
                                        element.format, element.channels, flags};
    const driver::Driver& driver = runtime::firstDevice().driver;
    CUarray handle = nullptr;
    driver.check(driver.Array3DCreate(&handle, &shape), "allocate a CUDA array");
    runtime::addArray(handle, shape, element.bytes);
    *array = reinterpret_cast<cudaArray_t>(handle);
    immortal<Arrays>().set(*array, {*channels, extent, flags});
  });
}

cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* channels, size_t width,
                            size_t height, unsigned flags) {
  return cudaMalloc3DArray(array, channels, {width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  return call([&] {
    if (array == nullptr) return;
    runtime::synchronize();
    require(immortal<Arrays>().take(array).has_value());
    destroy(array);
  });
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* channels, cudaArray_const_t array) {
  return call([&] { at(channels) = channelsOf(array); });
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* channels, cudaExtent* extent, unsigned* flags,
                             cudaArray_t array) {
  return call([&] {
    const ArrayInfo info = infoOf(array);
    if (channels != nullptr) *channels = info.channels;
    if (extent != nullptr) *extent = info.extent;
    if (flags != nullptr) *flags = info.flags;
  });
}

ADSM_COPY(cudaMemcpy2DToArray, rectangle(placeIn(array, x, y), placeAt(source, pitch), width, height, kind),
          cudaArray_t array, size_t x, size_t y, const void* source, size_t pitch, size_t width,
          size_t height, cudaMemcpyKind kind)
ADSM_COPY(cudaMemcpy2DFromArray,
          rectangle(placeAt(destination, pitch), placeIn(array, x, y), width, height, kind),
          void* destination, size_t pitch, cudaArray_const_t array, size_t x, size_t y, size_t width,
          size_t height, cudaMemcpyKind kind)
ADSM_COPY(cudaMemcpyToArray, wrapping(placeIn(array, x, y), placeAt(source), bytes, kind), cudaArray_t array,
          size_t x, size_t y, const void* source, size_t bytes, cudaMemcpyKind kind)
ADSM_COPY(cudaMemcpyFromArray, wrapping(placeAt(destination), placeIn(array, x, y), bytes, kind),
          void* destination, cudaArray_const_t array, size_t x, size_t y, size_t bytes, cudaMemcpyKind kind)

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t toX, size_t toY, cudaArray_const_t from,
                                     size_t fromX, size_t fromY, size_t width, size_t height,
                                     cudaMemcpyKind kind) {
  return copyNow([&] {
    return Transfers{rectangle(placeIn(to, toX, toY), placeIn(from, fromX, fromY), width, height, kind)};
  });
}

cudaError_t cudaMemcpyArrayToArray(cudaArray_t to, size_t toX, size_t toY, cudaArray_const_t from,
                                   size_t fromX, size_t fromY, size_t bytes, cudaMemcpyKind kind) {
  return copyNow([&] { return wrapping(placeIn(to, toX, toY), placeIn(from, fromX, fromY), bytes, kind); });
}
}
