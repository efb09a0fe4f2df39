// The calls that copy and fill memory. Each is a box of bytes: rows in slices.
#include <algorithm>
#include <cstring>
#include <string>

#include "libadsm/vgpu/device/array.hpp"
#include "libadsm/vgpu/device/calls.hpp"
#include "libadsm/vgpu/device/machine.hpp"
#include "libadsm/vgpu/model/host_clock.hpp"

namespace adsm::vgpu::device {
namespace {

// Waking a thread costs more than moving this much.
constexpr std::uint64_t briefBytes = 32 << 10;
// Past this, a copy from pageable memory blocks instead of being staged.
constexpr std::uint64_t stagedBytes = 1 << 20;

struct Box {
  std::uint64_t rowBytes = 0, rows = 1, slices = 1;

  bool empty() const { return rowBytes == 0 || rows == 0 || slices == 0; }
  std::uint64_t bytes() const { return rowBytes * rows * slices; }
  Scheduler::Cost cost() const {
    return bytes() <= briefBytes ? Scheduler::Cost::brief : Scheduler::Cost::lengthy;
  }
};

// One end of a copy, as the caller describes it.
struct Place {
  CUmemorytype type = CU_MEMORYTYPE_DEVICE;
  const void* host = nullptr;
  CUdeviceptr device = 0;
  CUarray array = nullptr;
  std::uint64_t x = 0, y = 0, z = 0, pitch = 0, height = 0;
  const Context* context = nullptr;  // that reaches it, if not the stream's
};

// One end of a copy, as the CPU finds it.
struct End {
  std::byte* start = nullptr;
  std::uint64_t pitch = 0, slicePitch = 0, span = 0;
  std::vector<Lease> regions;  // none for pageable memory
  std::shared_ptr<const void> owner;

  bool pageable() const { return regions.empty(); }
  unsigned place() const { return pageable() ? model::host : regions.front()->owner().value_or(model::host); }
  std::byte* row(std::uint64_t slice, std::uint64_t row) const {
    return start + slice * slicePitch + row * pitch;
  }
  void requirePinnedPages() const {
    if (!pageable()) regions.front()->requirePinnedPages(seenFromDevice(start), span, true);
  }
};

// base + count * step, refused if it could not be an address.
std::uint64_t advance(std::uint64_t base, std::uint64_t count, std::uint64_t step) {
  std::uint64_t result = 0;
  require(!__builtin_mul_overflow(count, step, &result) && !__builtin_add_overflow(base, result, &result),
          "the copy's extent overflows");
  return result;
}

void reachDevice(End& end, std::uint64_t address, unsigned device, Access access) {
  end.regions = machine().memory.findAll(address, end.span);
  end.start = onCpu(address);
  for (const Lease& region : end.regions) {
    // The owner's copy engines will do as well as those of the stream's device.
    const Access granted = std::max(region->grants[device].access.load(),
                                    region->grants[region->owner().value_or(device)].access.load());
    if (granted < access) {
      throw Failure(CUDA_ERROR_INVALID_VALUE, "virtual GPU " + std::to_string(device) +
                                                  " has not been granted that access to " +
                                                  describeRange(region->address, region->bytes));
    }
  }
}

void reachHost(End& end, std::uint64_t address, Access access) {
  end.start = reinterpret_cast<std::byte*>(address);
  if (Lease region = machine().memory.findHost(end.start, end.span)) {
    require(region->grants[0].access >= access, "the host memory is registered as read-only");
    end.regions.push_back(std::move(region));
  }
  if (machine().checking() && !os::backing::allows(end.start, end.span, access)) {
    throw Failure(CUDA_ERROR_INVALID_VALUE,
                  "protected or unmapped pages are given to the driver: " + describeRange(address, end.span));
  }
}

End resolve(Place place, const Box& box, const Stream& stream, Access access) {
  End end;
  if (place.type == CU_MEMORYTYPE_ARRAY) {
    const std::shared_ptr<const Array> array = arrayOf(place.array);
    require(advance(place.x, 1, box.rowBytes) <= array->rowBytes &&
                advance(place.y, 1, box.rows) <= array->rows &&
                advance(place.z, 1, box.slices) <= array->slices,
            "the copy reaches outside the array");
    place.device = array->storage->address;
    place.pitch = array->rowBytes;
    place.height = array->rows;
    end.owner = array;
  }
  if (box.rows > 1 || box.slices > 1) {
    require(place.pitch >= advance(place.x, 1, box.rowBytes), "a pitch is smaller than the copy's rows");
    require(place.pitch <= properties::maxPitch, "a pitch is past the device's limit");
  }
  require(box.slices == 1 || place.height >= advance(place.y, 1, box.rows),
          "a height is smaller than the copy's");
  end.pitch = place.pitch;
  end.slicePitch = advance(0, place.pitch, place.height);
  end.span = advance(advance(box.rowBytes, box.rows - 1, end.pitch), box.slices - 1, end.slicePitch);
  const std::uint64_t base =
      place.type == CU_MEMORYTYPE_HOST ? reinterpret_cast<std::uint64_t>(place.host) : place.device;
  require(base != 0, "an address is null");
  const std::uint64_t address =
      advance(advance(advance(base, 1, place.x), place.y, end.pitch), place.z, end.slicePitch);
  require(place.type >= CU_MEMORYTYPE_HOST && place.type <= CU_MEMORYTYPE_UNIFIED, "no such memory type");
  if (place.type == CU_MEMORYTYPE_HOST ||
      (place.type == CU_MEMORYTYPE_UNIFIED && !machine().memory.find(address))) {
    reachHost(end, address, access);
  } else {
    reachDevice(end, address, (place.context != nullptr ? place.context : stream.context)->device, access);
  }
  return end;
}

void moveBytes(const End& to, const End& from, const Box& box) {
  to.requirePinnedPages();
  from.requirePinnedPages();
  for (std::uint64_t slice = 0; slice < box.slices; ++slice) {
    for (std::uint64_t row = 0; row < box.rows; ++row) {
      std::memmove(to.row(slice, row), from.row(slice, row), box.rowBytes);
    }
  }
  to.requirePinnedPages();
}

End stage(const End& from, const Box& box) {
  const std::shared_ptr<std::byte[]> copy(new std::byte[box.bytes()]);
  End staged = {
      .start = copy.get(), .pitch = box.rowBytes, .slicePitch = box.rowBytes * box.rows, .owner = copy};
  moveBytes(staged, from, box);
  return staged;
}

// Small copies are never skipped: they set modules' variables.
OperationRef submit(const StreamRef& stream, const Box& box, std::function<void()> work) {
  Machine& all = machine();
  return skipsWork && box.bytes() > briefBytes ? all.scheduler.mark(stream)
                                               : all.scheduler.submit(stream, std::move(work), box.cost());
}

// As with NVIDIA's driver, the call is done with pageable memory when it returns.
CUresult copy(const Place& target, const Place& source, const Box& box, CUstream handle,
              bool continuesBatch = false) {
  Machine& all = machine();
  const StreamRef stream = streamForWork(handle);
  if (box.empty()) return CUDA_SUCCESS;
  End to = resolve(target, box, *stream, Access::readWrite);
  End from = resolve(source, box, *stream, Access::read);
  const bool stages =
      from.pageable() && !to.pageable() && (machine().checking() || box.bytes() <= stagedBytes);
  const bool blocks = !stages && (from.pageable() || to.pageable());
  const model::Transfer transfer = {.from = from.place(),
                                    .to = to.place(),
                                    .bytes = box.bytes(),
                                    .rows = box.rows * box.slices,
                                    .pageable = blocks,
                                    .continuesBatch = continuesBatch};
  require(!skipsWork || transfer.to != model::host, "work is being skipped, so there is no result to read",
          CUDA_ERROR_NOT_PERMITTED);
  if (stages) from = stage(from, box);
  if (stages && all.timing)
    model::host_clock::spend(static_cast<double>(box.bytes()) / all.timing->profile.pageableBytesPerNs);
  const OperationRef operation =
      submit(stream, box, [to = std::move(to), from = std::move(from), box] { moveBytes(to, from, box); });
  const TimedRef timed = all.timing ? all.timing->add(stream, transfer) : nullptr;
  if (blocks) {
    all.scheduler.wait({operation});
    if (timed) all.timing->waitFor({timed});
    stream->context->requireHealthy();
  }
  return CUDA_SUCCESS;
}

CUresult copyBox(const auto& it, const Context* to, const Context* from, CUstream stream) {
  require(it.srcLOD == 0 && it.dstLOD == 0, "the level of detail must be 0");
  return copy({it.dstMemoryType, it.dstHost, it.dstDevice, it.dstArray, it.dstXInBytes, it.dstY, it.dstZ,
               it.dstPitch, it.dstHeight, to},
              {it.srcMemoryType, it.srcHost, it.srcDevice, it.srcArray, it.srcXInBytes, it.srcY, it.srcZ,
               it.srcPitch, it.srcHeight, from},
              {it.WidthInBytes, it.Height, it.Depth}, stream);
}

CUresult fill(const Place& target, unsigned char value, const Box& box, CUstream handle) {
  const StreamRef stream = streamForWork(handle);
  if (box.empty()) return CUDA_SUCCESS;
  End to = resolve(target, box, *stream, Access::readWrite);
  const model::Transfer transfer = {
      .from = stream->context->device, .to = to.place(), .bytes = box.bytes(), .fills = true};
  submit(stream, box, [to = std::move(to), value, box] {
    for (std::uint64_t row = 0; row < box.rows; ++row) std::memset(to.row(0, row), value, box.rowBytes);
  });
  if (machine().timing) machine().timing->add(stream, transfer);
  return CUDA_SUCCESS;
}

}  // namespace

CUresult calls::MemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return copy({.device = to}, {.type = CU_MEMORYTYPE_HOST, .host = from}, {bytes}, stream);
}

CUresult calls::MemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return copy({.type = CU_MEMORYTYPE_HOST, .host = to}, {.device = from}, {bytes}, stream);
}

CUresult calls::MemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return copy({.device = to}, {.device = from}, {bytes}, stream);
}

CUresult calls::MemcpyPeerAsync(CUdeviceptr to, CUcontext toContext, CUdeviceptr from, CUcontext fromContext,
                                std::size_t bytes, CUstream stream) {
  return copy({.device = to, .context = &machine().contextOf(toContext)},
              {.device = from, .context = &machine().contextOf(fromContext)}, {bytes}, stream);
}

CUresult calls::Memcpy2DAsync(const CUDA_MEMCPY2D* description, CUstream stream) {
  const CUDA_MEMCPY2D& it = input(description);
  constexpr std::size_t allocatedPitch = 512;
  require(!machine().checking() || it.srcMemoryType != CU_MEMORYTYPE_DEVICE ||
              it.dstMemoryType != CU_MEMORYTYPE_DEVICE || (it.srcPitch | it.dstPitch) % allocatedPitch == 0,
          "a 2-D copy within a device may fail for a pitch that cuMemAllocPitch would not give");
  return copy(
      {it.dstMemoryType, it.dstHost, it.dstDevice, it.dstArray, it.dstXInBytes, it.dstY, 0, it.dstPitch},
      {it.srcMemoryType, it.srcHost, it.srcDevice, it.srcArray, it.srcXInBytes, it.srcY, 0, it.srcPitch},
      {it.WidthInBytes, it.Height}, stream);
}

CUresult calls::Memcpy3DAsync(const CUDA_MEMCPY3D* description, CUstream stream) {
  return copyBox(input(description), nullptr, nullptr, stream);
}

CUresult calls::Memcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* description, CUstream stream) {
  const CUDA_MEMCPY3D_PEER& it = input(description);
  return copyBox(it, &machine().contextOf(it.dstContext), &machine().contextOf(it.srcContext), stream);
}

CUresult calls::MemcpyBatchAsync(CUdeviceptr* to, CUdeviceptr* from, std::size_t* bytes, std::size_t count,
                                 CUmemcpyAttributes* attributes, std::size_t* firstCopies,
                                 std::size_t attributeCount, CUstream stream) {
  require(stream != nullptr && stream != CU_STREAM_LEGACY, "a batch cannot go in the legacy stream");
  require(attributeCount == 1 && count >= 1 && input(firstCopies) == 0 &&
              input(attributes).srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
          "virtual GPUs take a batch with one set of attributes, in stream order");
  // Backwards, since a batch promises no order.
  for (bool continues = false; count-- > 0; continues = true) {
    copy({.type = CU_MEMORYTYPE_UNIFIED, .device = to[count]},
         {.type = CU_MEMORYTYPE_UNIFIED, .device = from[count]}, {bytes[count]}, stream, continues);
  }
  return CUDA_SUCCESS;
}

CUresult calls::MemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
  return fill({.device = to}, value, {bytes}, stream);
}

CUresult calls::MemsetD2D8Async(CUdeviceptr to, std::size_t pitch, unsigned char value, std::size_t width,
                                std::size_t height, CUstream stream) {
  return fill({.device = to, .pitch = pitch}, value, {width, height}, stream);
}

}  // namespace adsm::vgpu::device
