// The commands on buffers.
#include "libadsm/opencl/buffer.hpp"
#include "libadsm/opencl/queue.hpp"
#include "libadsm/runtime/runtime.hpp"

using namespace adsm;
using namespace adsm::opencl;

namespace {

// Where a call's rectangle lies in a buffer or in host memory, as the program gave it.
struct Place {
  const size_t* origin;
  size_t rowPitch = 0, slicePitch = 0;
};

// One side of a copy.
struct Side {
  std::shared_ptr<Buffer> buffer;  // null for host memory
  runtime::Pitched layout;
  Range span;
};

runtime::Extent extentOf(const size_t* region) {
  require(region != nullptr && region[0] != 0 && region[1] != 0 && region[2] != 0);
  return {region[0], region[1], region[2]};
}

size_t multiplyAdd(size_t count, size_t pitch, size_t offset) {
  size_t result = 0;
  require(!__builtin_mul_overflow(count, pitch, &result) && !__builtin_add_overflow(result, offset, &result));
  return result;
}

Side sideOf(std::shared_ptr<Buffer> buffer, const void* host, Place place, const runtime::Extent& extent) {
  require(place.origin != nullptr && (buffer || host != nullptr));
  const size_t row = place.rowPitch != 0 ? place.rowPitch : extent.width;
  const size_t packed = multiplyAdd(extent.height, row, 0),
               slice = place.slicePitch != 0 ? place.slicePitch : packed;
  require(row >= extent.width && slice >= packed && slice % row == 0);
  const size_t offset =
      multiplyAdd(place.origin[2], slice, multiplyAdd(place.origin[1], row, place.origin[0]));
  const size_t bytes =
      multiplyAdd(extent.depth - 1, slice, multiplyAdd(extent.height - 1, row, extent.width));
  const size_t start = buffer ? buffer->part(offset, bytes).begin : multiplyAdd(1, offset, addressOf(host));
  return {std::move(buffer), {pointerTo(start), row, slice}, {start, multiplyAdd(1, bytes, start)}};
}

// Both sides' rows ascend, so one pass over them will do.
bool rowsOverlap(const Side& one, const Side& other, const runtime::Extent& extent) {
  const auto row = [&](const Side& side, size_t index) {
    const size_t start = side.span.begin + index / extent.height * side.layout.slicePitch +
                         index % extent.height * side.layout.rowPitch;
    return Range{start, start + extent.width};
  };
  const size_t rows = one.span.overlaps(other.span) ? extent.height * extent.depth : 0;
  for (size_t first = 0, second = 0; first < rows && second < rows;) {
    if (row(one, first).overlaps(row(other, second))) return true;
    ++(row(one, first).begin < row(other, second).begin ? first : second);
  }
  return false;
}

void enqueueCopy(Queue& queue, const Request& request, Side to, Side from, const runtime::Extent& extent) {
  queue.enqueue(request, [to = std::move(to), from = std::move(from), extent](CUstream stream) {
    if (from.buffer) from.buffer->use(from.span, false, stream);
    if (to.buffer) to.buffer->use(to.span, true, stream);
    runtime::copy(to.layout, from.layout, extent, stream);
  });
}

void requireHostAccess(const Buffer& buffer, bool reads, bool writes) {
  const cl_mem_flags forbidding =
      CL_MEM_HOST_NO_ACCESS | (reads ? CL_MEM_HOST_WRITE_ONLY : 0) | (writes ? CL_MEM_HOST_READ_ONLY : 0);
  require((buffer.flags & forbidding) == 0, CL_INVALID_OPERATION);
}

cl_int transfer(cl_command_queue queueHandle, Request request, cl_mem handle, Place inBuffer,
                const void* host, Place onHost, const size_t* region) {
  return call([&] {
    const bool reads = request.type == CL_COMMAND_READ_BUFFER || request.type == CL_COMMAND_READ_BUFFER_RECT;
    const auto queue = Queue::get(queueHandle);
    auto buffer = Buffer::in(*queue, handle);
    requireHostAccess(*buffer, reads, !reads);
    const bool isLinear = request.type == CL_COMMAND_READ_BUFFER || request.type == CL_COMMAND_WRITE_BUFFER;
    if (isLinear && region[0] == 0) {
      require(host != nullptr && inBuffer.origin[0] <= buffer->size);
      return queue->enqueue(request, [](CUstream) {});
    }
    const runtime::Extent extent = extentOf(region);
    Side to = sideOf(std::move(buffer), nullptr, inBuffer, extent),
         from = sideOf(nullptr, host, onHost, extent);
    if (reads) std::swap(to, from);
    request.hostBytes = extent.width * extent.height * extent.depth;
    enqueueCopy(*queue, request, std::move(to), std::move(from), extent);
  });
}

cl_int copy(cl_command_queue queueHandle, const Request& request, cl_mem target, Place inTarget,
            cl_mem source, Place inSource, const size_t* region) {
  return call([&] {
    const auto queue = Queue::get(queueHandle);
    auto sourceBuffer = Buffer::in(*queue, source), targetBuffer = Buffer::in(*queue, target);
    const runtime::Extent extent = extentOf(region);
    Side from = sideOf(std::move(sourceBuffer), nullptr, inSource, extent);
    Side to = sideOf(std::move(targetBuffer), nullptr, inTarget, extent);
    require(source != target || from.layout.rowPitch == to.layout.rowPitch ||
            from.layout.slicePitch == to.layout.slicePitch);
    require(!rowsOverlap(to, from, extent), CL_MEM_COPY_OVERLAP);
    enqueueCopy(*queue, request, std::move(to), std::move(from), extent);
  });
}

constexpr size_t zeros[3] = {};

}  // namespace

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                           void* host, cl_uint waitCount, const cl_event* waitList, cl_event* event) {
  const size_t origin[] = {offset, 0, 0}, region[] = {size, 1, 1};
  return transfer(queue, {CL_COMMAND_READ_BUFFER, waitCount, waitList, event, blocks != 0}, buffer, {origin},
                  host, {zeros}, region);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                            const void* host, cl_uint waitCount, const cl_event* waitList, cl_event* event) {
  const size_t origin[] = {offset, 0, 0}, region[] = {size, 1, 1};
  return transfer(queue, {CL_COMMAND_WRITE_BUFFER, waitCount, waitList, event, blocks != 0}, buffer, {origin},
                  host, {zeros}, region);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem source, cl_mem target, size_t sourceOffset,
                           size_t targetOffset, size_t size, cl_uint waitCount, const cl_event* waitList,
                           cl_event* event) {
  const size_t from[] = {sourceOffset, 0, 0}, to[] = {targetOffset, 0, 0}, region[] = {size, 1, 1};
  return copy(queue, {CL_COMMAND_COPY_BUFFER, waitCount, waitList, event}, target, {to}, source, {from},
              region);
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks, const size_t* origin,
                               const size_t* hostOrigin, const size_t* region, size_t rowPitch,
                               size_t slicePitch, size_t hostRowPitch, size_t hostSlicePitch, void* host,
                               cl_uint waitCount, const cl_event* waitList, cl_event* event) {
  return transfer(queue, {CL_COMMAND_READ_BUFFER_RECT, waitCount, waitList, event, blocks != 0}, buffer,
                  {origin, rowPitch, slicePitch}, host, {hostOrigin, hostRowPitch, hostSlicePitch}, region);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks, const size_t* origin,
                                const size_t* hostOrigin, const size_t* region, size_t rowPitch,
                                size_t slicePitch, size_t hostRowPitch, size_t hostSlicePitch,
                                const void* host, cl_uint waitCount, const cl_event* waitList,
                                cl_event* event) {
  return transfer(queue, {CL_COMMAND_WRITE_BUFFER_RECT, waitCount, waitList, event, blocks != 0}, buffer,
                  {origin, rowPitch, slicePitch}, host, {hostOrigin, hostRowPitch, hostSlicePitch}, region);
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem source, cl_mem target,
                               const size_t* sourceOrigin, const size_t* targetOrigin, const size_t* region,
                               size_t sourceRowPitch, size_t sourceSlicePitch, size_t targetRowPitch,
                               size_t targetSlicePitch, cl_uint waitCount, const cl_event* waitList,
                               cl_event* event) {
  return copy(queue, {CL_COMMAND_COPY_BUFFER_RECT, waitCount, waitList, event}, target,
              {targetOrigin, targetRowPitch, targetSlicePitch}, source,
              {sourceOrigin, sourceRowPitch, sourceSlicePitch}, region);
}

cl_int clEnqueueFillBuffer(cl_command_queue queueHandle, cl_mem handle, const void* bytes, size_t patternSize,
                           size_t offset, size_t size, cl_uint waitCount, const cl_event* waitList,
                           cl_event* event) {
  return call([&] {
    const auto queue = Queue::get(queueHandle);
    const auto buffer = Buffer::in(*queue, handle);
    const Pattern pattern(bytes, patternSize);
    require(offset % patternSize == 0 && size % patternSize == 0 && offset <= buffer->size);
    const Range range = size != 0 ? buffer->part(offset, size) : Range{};
    queue->enqueue({CL_COMMAND_FILL_BUFFER, waitCount, waitList, event}, [=](CUstream stream) {
      buffer->use(range, true, stream);
      pattern.fill(range, stream);
    });
  });
}

void* clEnqueueMapBuffer(cl_command_queue queueHandle, cl_mem handle, cl_bool blocks, cl_map_flags flags,
                         size_t offset, size_t size, cl_uint waitCount, const cl_event* waitList,
                         cl_event* event, cl_int* status) {
  return make(status, [&]() -> void* {
    const auto queue = Queue::get(queueHandle);
    const auto buffer = Buffer::in(*queue, handle);
    const Range range = buffer->part(offset, size);
    checkMapFlags(flags);
    // Programs that state no access mean both.
    const bool writes = flags != CL_MAP_READ, isOverwritten = flags == CL_MAP_WRITE_INVALIDATE_REGION;
    requireHostAccess(*buffer, (flags & CL_MAP_READ) != 0, writes && flags != 0);
    Request request{CL_COMMAND_MAP_BUFFER, waitCount, waitList, event, blocks != 0};
    if (buffer->hasHostCopy()) request.hostBytes = size;
    queue->enqueue(request, [=](CUstream stream) { buffer->bringToHost(range, isOverwritten, stream); });
    buffer->addMapping(buffer->hostAddress() + offset, {range, writes});
    return buffer->hostAddress() + offset;
  });
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queueHandle, cl_mem handle, void* pointer, cl_uint waitCount,
                               const cl_event* waitList, cl_event* event) {
  return call([&] {
    const auto queue = Queue::get(queueHandle);
    const auto buffer = Buffer::in(*queue, handle);
    const Buffer::Mapping mapping = buffer->takeMapping(pointer);
    try {
      queue->enqueue({CL_COMMAND_UNMAP_MEM_OBJECT, waitCount, waitList, event}, [=](CUstream) {
        if (mapping.writes) buffer->noteHostWrite(mapping.range);
      });
    } catch (...) {
      buffer->addMapping(pointer, mapping);
      throw;
    }
  });
}

cl_int clEnqueueMigrateMemObjects(cl_command_queue queueHandle, cl_uint count, const cl_mem* handles,
                                  cl_mem_migration_flags flags, cl_uint waitCount, const cl_event* waitList,
                                  cl_event* event) {
  return call([&] {
    const auto queue = Queue::get(queueHandle);
    require(count != 0 && handles != nullptr);
    checkMigrationFlags(flags);
    std::vector<std::shared_ptr<Buffer>> buffers;
    for (cl_mem handle : std::span(handles, count)) buffers.push_back(Buffer::in(*queue, handle));
    queue->enqueue({CL_COMMAND_MIGRATE_MEM_OBJECTS, waitCount, waitList, event}, [=](CUstream stream) {
      for (const auto& buffer : buffers) {
        buffer->use(buffer->part(0, buffer->size), false, stream);
        migrate(buffer->part(0, buffer->size), flags, stream);
      }
    });
  });
}
