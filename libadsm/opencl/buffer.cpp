#include "libadsm/opencl/buffer.hpp"

#include <bit>

#include "libadsm/opencl/queue.hpp"
#include "libadsm/runtime/runtime.hpp"

namespace adsm::opencl {
namespace {

constexpr cl_mem_flags kernelAccess = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
constexpr cl_mem_flags hostAccess = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags hostMemory = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

void checkFlags(cl_mem_flags flags, cl_mem_flags allowed) {
  require((flags & ~allowed) == 0 && std::popcount(flags & kernelAccess) <= 1 &&
          std::popcount(flags & hostAccess) <= 1);
  require((flags & CL_MEM_USE_HOST_PTR) == 0 || (flags & hostMemory) == CL_MEM_USE_HOST_PTR);
}

// A sub-buffer may allow less than its parent, and inherits what it does not state.
cl_mem_flags flagsOfPart(cl_mem_flags parent, cl_mem_flags own) {
  checkFlags(own, kernelAccess | hostAccess);
  const auto narrowed = [&](cl_mem_flags group, cl_mem_flags everything, cl_mem_flags nothing) {
    const cl_mem_flags outer = parent & group, inner = own & group;
    require(inner == 0 || inner == outer || inner == nothing || outer == everything);
    return inner != 0 ? inner : outer;
  };
  return narrowed(kernelAccess, CL_MEM_READ_WRITE, 0) | narrowed(hostAccess, 0, CL_MEM_HOST_NO_ACCESS) |
         (parent & hostMemory);
}

}  // namespace

bool isShared(const void* pointer, std::size_t bytes) {
  const std::optional<runtime::Allocation> found = runtime::findAllocation(pointer);
  return found && found->kind == runtime::MemoryKind::shared &&
         bytes <= addressOf(found->base) + found->bytes - addressOf(pointer);
}

void checkMapFlags(cl_map_flags flags) {
  require(flags == CL_MAP_WRITE_INVALIDATE_REGION || (flags & ~(CL_MAP_READ | CL_MAP_WRITE)) == 0);
}

void checkMigrationFlags(cl_mem_migration_flags flags) {
  require((flags & ~(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED)) == 0);
}

void migrate(Range range, cl_mem_migration_flags flags, CUstream stream) {
  if ((flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) == 0)
    runtime::prefetch(pointerTo(range.begin), range.size(), (flags & CL_MIGRATE_MEM_OBJECT_HOST) != 0,
                      stream);
}

Buffer::Buffer(std::shared_ptr<Context> context, cl_mem_flags flags, std::size_t size, void* hostPointer)
    : context(std::move(context)), flags(flags), size(size) {
  const bool usesHost = (flags & CL_MEM_USE_HOST_PTR) != 0;
  ownsMemory_ = !usesHost || addressOf(hostPointer) % bufferAlignment != 0 || !isShared(hostPointer, size);
  address_ = static_cast<std::byte*>(ownsMemory_ ? runtime::allocate(size, runtime::MemoryKind::shared)
                                                 : hostPointer);
  if (usesHost && ownsMemory_) {
    hostCopy_ = static_cast<std::byte*>(hostPointer);
    newerOnHost_ = RangeSet(part(0, size));
  }
}

Buffer::Buffer(std::shared_ptr<Buffer> whole, cl_mem_flags flags, cl_buffer_region region)
    : context(whole->context),
      parent(std::move(whole)),
      flags(flags),
      origin(region.origin),
      size(region.size),
      address_(parent->address_ + origin),
      hostCopy_(parent->hasHostCopy() ? parent->hostCopy_ + origin : nullptr) {}

// The runtime keeps the memory for the work that is queued.
Buffer::~Buffer() {
  if (ownsMemory_) call([&] { runtime::release(address_); });
  runDestructors();  // before its parent's and its context's
}

std::shared_ptr<Buffer> Buffer::in(const Queue& queue, cl_mem handle) {
  std::shared_ptr<Buffer> buffer = get(handle);
  require(buffer->context == queue.context, CL_INVALID_CONTEXT);
  return buffer;
}

Range Buffer::part(std::size_t offset, std::size_t bytes) const {
  require(bytes != 0 && offset <= size && bytes <= size - offset);
  return Range::at(address_ + offset, bytes);
}

void Buffer::use(Range range, bool writes, CUstream stream) {
  if (!hasHostCopy()) return;
  Buffer& whole = root();
  const std::lock_guard lock(whole.copiesMutex_);
  for (const Range stale : whole.newerOnHost_& range)
    runtime::copy({pointerTo(stale.begin)}, {hostCopyOf(stale)}, {stale.size()}, stream);
  whole.newerOnHost_ = whole.newerOnHost_ - RangeSet(range);
  if (writes) whole.newerInShared_ = whole.newerInShared_ | RangeSet(range);
}

void Buffer::bringToHost(Range range, bool isOverwritten, CUstream stream) {
  if (isOverwritten) return runtime::discard(pointerTo(range.begin), range.size());
  if (!hasHostCopy()) return;
  Buffer& whole = root();
  const std::lock_guard lock(whole.copiesMutex_);
  for (const Range stale : whole.newerInShared_& range)
    runtime::copy({hostCopyOf(stale)}, {pointerTo(stale.begin)}, {stale.size()}, stream);
  whole.newerInShared_ = whole.newerInShared_ - RangeSet(range);
}

void Buffer::noteHostWrite(Range range) {
  if (!hasHostCopy()) return;
  Buffer& whole = root();
  const std::lock_guard lock(whole.copiesMutex_);
  whole.newerOnHost_ = whole.newerOnHost_ | RangeSet(range);
  whole.newerInShared_ = whole.newerInShared_ - RangeSet(range);
}

void Buffer::addMapping(const void* pointer, Mapping mapping) {
  const std::lock_guard lock(mappingsMutex_);
  mappings_.emplace_back(pointer, mapping);
}

Buffer::Mapping Buffer::takeMapping(const void* pointer) {
  const std::lock_guard lock(mappingsMutex_);
  const auto found = std::find_if(mappings_.rbegin(), mappings_.rend(),
                                  [&](const auto& one) { return one.first == pointer; });
  require(found != mappings_.rend());
  const Mapping mapping = found->second;
  mappings_.erase(std::next(found).base());
  return mapping;
}

cl_uint Buffer::mappingCount() {
  const std::lock_guard lock(mappingsMutex_);
  return mappings_.size();
}

}  // namespace adsm::opencl

using namespace adsm;
using namespace adsm::opencl;

cl_mem clCreateBufferWithProperties(cl_context handle, const cl_mem_properties* properties,
                                    cl_mem_flags flags, size_t size, void* hostPointer, cl_int* status) {
  return make(status, [&] {
    auto context = Context::get(handle);
    require(properties == nullptr || properties[0] == 0, CL_INVALID_PROPERTY);
    checkFlags(flags, kernelAccess | hostAccess | hostMemory);
    require(size != 0 && size <= deviceMemoryBytes(), CL_INVALID_BUFFER_SIZE);
    require((hostPointer != nullptr) == ((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) != 0),
            CL_INVALID_HOST_PTR);
    require(hostPointer == nullptr || isShared(hostPointer, size) || !isShared(hostPointer, 1),
            CL_INVALID_BUFFER_SIZE);
    if ((flags & kernelAccess) == 0) flags |= CL_MEM_READ_WRITE;
    const auto buffer = std::make_shared<Buffer>(std::move(context), flags, size, hostPointer);
    if (properties != nullptr) buffer->properties = {0};
    if ((flags & CL_MEM_COPY_HOST_PTR) != 0) {
      // In a stream of its own, so that it waits for nothing.
      static CUstream stream = runtime::createStream(CU_STREAM_NON_BLOCKING, 0);
      runtime::copy({buffer->address()}, {hostPointer}, {size}, stream);
    }
    return Buffer::publish(buffer);
  });
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* hostPointer,
                      cl_int* status) {
  return clCreateBufferWithProperties(context, nullptr, flags, size, hostPointer, status);
}

cl_mem clCreateSubBuffer(cl_mem handle, cl_mem_flags flags, cl_buffer_create_type type, const void* info,
                         cl_int* status) {
  return make(status, [&] {
    const auto parent = Buffer::get(handle);
    require(!parent->parent, CL_INVALID_MEM_OBJECT);
    const cl_mem_flags own = flagsOfPart(parent->flags, flags);
    require(type == CL_BUFFER_CREATE_TYPE_REGION && info != nullptr);
    const cl_buffer_region region = *static_cast<const cl_buffer_region*>(info);
    require(region.size != 0, CL_INVALID_BUFFER_SIZE);
    parent->part(region.origin, region.size);
    require(region.origin % bufferAlignment == 0, CL_MISALIGNED_SUB_BUFFER_OFFSET);
    return Buffer::publish(std::make_shared<Buffer>(parent, own, region));
  });
}

cl_int clRetainMemObject(cl_mem buffer) {
  return Buffer::retain(buffer);
}

cl_int clReleaseMemObject(cl_mem buffer) {
  return Buffer::release(buffer);
}

cl_int clSetMemObjectDestructorCallback(cl_mem buffer, void (*callback)(cl_mem, void*), void* user) {
  return Buffer::setDestructor(buffer, callback, user);
}

cl_int clGetMemObjectInfo(cl_mem handle, cl_mem_info name, size_t capacity, void* value, size_t* size) {
  return call([&] {
    const auto buffer = Buffer::get(handle);
    const Answer answer{capacity, value, size};
    const bool usesHost = (buffer->flags & CL_MEM_USE_HOST_PTR) != 0;
    switch (name) {
      case CL_MEM_TYPE: return answer.as<cl_mem_object_type>(CL_MEM_OBJECT_BUFFER);
      case CL_MEM_FLAGS: return answer.as<cl_mem_flags>(buffer->flags);
      case CL_MEM_SIZE: return answer.as<size_t>(buffer->size);
      case CL_MEM_HOST_PTR: return answer.as<void*>(usesHost ? buffer->hostAddress() : nullptr);
      case CL_MEM_MAP_COUNT: return answer.as<cl_uint>(buffer->mappingCount());
      case CL_MEM_REFERENCE_COUNT: return answer.as<cl_uint>(buffer->references());
      case CL_MEM_CONTEXT: return answer.as<cl_context>(buffer->context->handle());
      case CL_MEM_ASSOCIATED_MEMOBJECT:
        return answer.as<cl_mem>(buffer->parent ? buffer->parent->handle() : nullptr);
      case CL_MEM_OFFSET: return answer.as<size_t>(buffer->origin);
      case CL_MEM_USES_SVM_POINTER: return answer.as<cl_bool>(buffer->wrapsSharedMemory());
      case CL_MEM_PROPERTIES: return answer.list<cl_mem_properties>(buffer->properties);
      default: throw Failure{CL_INVALID_VALUE};
    }
  });
}
