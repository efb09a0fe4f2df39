// Shared virtual memory is adsm's shared memory as it is. Maps only order commands.
#include <bit>
#include <set>

#include "libadsm/opencl/buffer.hpp"
#include "libadsm/opencl/queue.hpp"
#include "libadsm/runtime/runtime.hpp"

using namespace adsm;
using namespace adsm::opencl;

namespace {

// So that clSVMFree cannot free a buffer's memory.
struct Allocations {
  std::mutex mutex;
  std::set<void*> starts;
};

void release(void* pointer) {
  auto& allocations = immortal<Allocations>();
  std::unique_lock lock(allocations.mutex);
  if (allocations.starts.erase(pointer) == 0) return;
  lock.unlock();
  runtime::release(pointer);
}

// Ordinary host memory passes.
void requireInsideItsAllocation(const void* pointer, size_t size) {
  require(pointer != nullptr && size <= SIZE_MAX - addressOf(pointer) &&
          (isShared(pointer, size) || !isShared(pointer, 1)));
}

}  // namespace

void* clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
  return make(nullptr, [&] {
    constexpr cl_svm_mem_flags access = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
    constexpr cl_uint smallestPage = 4096;
    Context::get(context);
    require((flags & ~(access | CL_MEM_SVM_FINE_GRAIN_BUFFER)) == 0 && std::popcount(flags & access) <= 1);
    require(size != 0 && size <= deviceMemoryBytes() && std::popcount(alignment) <= 1);
    void* pointer = alignment <= smallestPage ? runtime::allocate(size, runtime::MemoryKind::shared)
                                              : runtime::allocateObject(size, alignment);
    const std::lock_guard lock(immortal<Allocations>().mutex);
    immortal<Allocations>().starts.insert(pointer);
    return pointer;
  });
}

void clSVMFree(cl_context context, void* pointer) {
  call([&] {
    Context::get(context);
    release(pointer);
  });
}

cl_int clEnqueueSVMFree(cl_command_queue handle, cl_uint count, void* pointers[],
                        void (*function)(cl_command_queue, cl_uint, void*[], void*), void* user,
                        cl_uint waitCount, const cl_event* waitList, cl_event* event) {
  return call([&] {
    const auto queue = Queue::get(handle);
    require((count == 0) == (pointers == nullptr));
    queue->enqueue({CL_COMMAND_SVM_FREE, waitCount, waitList, event, false, 0},
                   [=, list = std::vector<void*>(pointers, pointers + count)](CUstream stream) mutable {
                     runtime::synchronizeStream(stream);
                     if (function != nullptr) return function(handle, count, list.data(), user);
                     for (void* pointer : list) release(pointer);
                   });
  });
}

cl_int clEnqueueSVMMemcpy(cl_command_queue handle, cl_bool blocks, void* to, const void* from, size_t size,
                          cl_uint waitCount, const cl_event* waitList, cl_event* event) {
  return call([&] {
    const auto queue = Queue::get(handle);
    requireInsideItsAllocation(to, size);
    requireInsideItsAllocation(from, size);
    require(!Range::at(to, size).overlaps(Range::at(from, size)), CL_MEM_COPY_OVERLAP);
    Request request{CL_COMMAND_SVM_MEMCPY, waitCount, waitList, event, blocks != 0};
    if (!isShared(to, size) || !isShared(from, size)) request.hostBytes = size;
    queue->enqueue(request,
                   [=](CUstream stream) { runtime::copy({to}, {const_cast<void*>(from)}, {size}, stream); });
  });
}

cl_int clEnqueueSVMMemFill(cl_command_queue handle, void* pointer, const void* bytes, size_t patternSize,
                           size_t size, cl_uint waitCount, const cl_event* waitList, cl_event* event) {
  return call([&] {
    const auto queue = Queue::get(handle);
    const Pattern pattern(bytes, patternSize);
    require(isShared(pointer, size) && addressOf(pointer) % patternSize == 0 && size % patternSize == 0);
    queue->enqueue({CL_COMMAND_SVM_MEMFILL, waitCount, waitList, event},
                   [=](CUstream stream) { pattern.fill(Range::at(pointer, size), stream); });
  });
}

cl_int clEnqueueSVMMap(cl_command_queue handle, cl_bool blocks, cl_map_flags flags, void* pointer,
                       size_t size, cl_uint waitCount, const cl_event* waitList, cl_event* event) {
  return call([&] {
    const auto queue = Queue::get(handle);
    require(size != 0 && isShared(pointer, size));
    checkMapFlags(flags);
    queue->enqueue({CL_COMMAND_SVM_MAP, waitCount, waitList, event, blocks != 0}, [=](CUstream) {
      if (flags == CL_MAP_WRITE_INVALIDATE_REGION) runtime::discard(pointer, size);
    });
  });
}

cl_int clEnqueueSVMUnmap(cl_command_queue handle, void* pointer, cl_uint waitCount, const cl_event* waitList,
                         cl_event* event) {
  return call([&] {
    const auto queue = Queue::get(handle);
    require(isShared(pointer, 1));
    queue->enqueue({CL_COMMAND_SVM_UNMAP, waitCount, waitList, event}, [](CUstream) {});
  });
}

cl_int clEnqueueSVMMigrateMem(cl_command_queue handle, cl_uint count, const void** pointers,
                              const size_t* sizes, cl_mem_migration_flags flags, cl_uint waitCount,
                              const cl_event* waitList, cl_event* event) {
  return call([&] {
    const auto queue = Queue::get(handle);
    require(count != 0 && pointers != nullptr);
    checkMigrationFlags(flags);
    std::vector<Range> ranges;
    for (cl_uint index = 0; index < count; ++index) {
      const size_t size = sizes != nullptr ? sizes[index] : 0;
      const std::optional<runtime::Allocation> whole = runtime::findAllocation(pointers[index]);
      require(whole && isShared(pointers[index], size));
      ranges.push_back(size != 0 ? Range::at(pointers[index], size) : Range::at(whole->base, whole->bytes));
    }
    queue->enqueue({CL_COMMAND_SVM_MIGRATE_MEM, waitCount, waitList, event}, [=](CUstream stream) {
      for (const Range range : ranges) migrate(range, flags, stream);
    });
  });
}
