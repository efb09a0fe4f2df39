#include <fmt/format.h>

#include <bit>
#include <cerrno>
#include <cstring>

#include "libadsm/api/boundary.hpp"
#include "libadsm/memory/small_objects.hpp"
#include "libadsm/runtime/host_access.hpp"
#include "libadsm/runtime/memory_use.hpp"
#include "libadsm/runtime/runtime.hpp"

using adsm::Error;
using adsm::api::guarded;
namespace runtime = adsm::runtime;
namespace small = adsm::memory::small;

namespace {

// As libc's allocators fail: with null and errno.
template <typename Body>
void* likeLibc(const Body& body) {
  void* pointer = nullptr;
  const adsmError_t error = guarded([&] { pointer = body(); });
  if (error != adsmSuccess) errno = error == adsmErrorInvalidValue ? EINVAL : ENOMEM;
  return pointer;
}

[[gnu::noinline]] adsmError_t releaseAnyOther(void* pointer) {
  return guarded([&] { runtime::release(pointer); });
}

std::size_t sizeToResize(void* pointer) {
  if (const std::size_t bytes = small::sizeOf(pointer)) return bytes;
  const std::optional<runtime::Allocation> old = runtime::findAllocation(pointer);
  if (!old || old->base != pointer || old->kind != runtime::MemoryKind::shared) {
    throw Error(adsmErrorInvalidValue,
                fmt::format("cannot resize {}: it is not the start of shared memory", pointer));
  }
  return old->bytes;
}

void requireValid(adsmAccess_t access) {
  if (access != adsmAccessRead && access != adsmAccessWrite && access != adsmAccessReadWrite) {
    throw Error(adsmErrorInvalidValue, fmt::format("{} is not an adsmAccess_t", static_cast<int>(access)));
  }
}

}  // namespace

adsmError_t adsmAlloc(void** ptr, size_t bytes) {
  return guarded([&] {
    *ADSM_REQUIRED(ptr) = nullptr;
    *ptr = runtime::allocate(bytes, runtime::MemoryKind::shared);
  });
}

adsmError_t adsmFree(void* ptr) {
  return small::release(ptr) ? adsmSuccess : releaseAnyOther(ptr);
}

void* adsmMalloc(size_t bytes) {
  void* cached = bytes <= small::largest ? small::allocateCached(bytes) : nullptr;
  return cached != nullptr ? cached : adsmAlignedAlloc(alignof(std::max_align_t), bytes);
}

void* adsmAlignedAlloc(size_t alignment, size_t bytes) {
  return likeLibc([&] {
    if (!std::has_single_bit(alignment)) {
      throw Error(adsmErrorInvalidValue, fmt::format("the alignment {} is not a power of two", alignment));
    }
    return runtime::allocateObject(bytes, alignment);
  });
}

void* adsmCalloc(size_t count, size_t bytes) {
  return likeLibc([&] {
    size_t total = 0;
    if (__builtin_mul_overflow(count, bytes, &total)) {
      throw Error(adsmErrorOutOfMemory, fmt::format("{} elements of {} bytes overflow size_t", count, bytes));
    }
    void* pointer = runtime::allocateObject(total, alignof(std::max_align_t));
    return total <= small::largest ? std::memset(pointer, 0, total) : pointer;
  });
}

void* adsmRealloc(void* ptr, size_t bytes) {
  if (ptr == nullptr) return adsmMalloc(bytes);
  return likeLibc([&]() -> void* {
    const std::size_t old = sizeToResize(ptr);
    if (bytes <= old ? bytes > old / 2 : old > small::largest && runtime::growInPlace(ptr, bytes)) return ptr;
    void* moved = bytes == 0 ? nullptr : runtime::allocateObject(bytes, alignof(std::max_align_t));
    if (moved != nullptr) std::memcpy(moved, ptr, std::min(bytes, old));
    runtime::release(ptr);
    return moved;
  });
}

adsmError_t adsmDeviceAccessBegin(void** devicePtr, const void* ptr, size_t bytes, adsmAccess_t access,
                                  adsmStream_t stream) {
  return guarded([&] {
    requireValid(access);
    *ADSM_REQUIRED(devicePtr) = nullptr;
    runtime::promote(ptr);
    if (!runtime::findAllocation(ADSM_REQUIRED(ptr))) {
      throw Error(adsmErrorInvalidValue, fmt::format("{} is in no allocation that a device can reach", ptr));
    }
    *devicePtr = runtime::beginDeviceAccess(ptr, bytes, access, stream);
  });
}

adsmError_t adsmDeviceAccessEnd(const void* ptr) {
  return guarded([&] { runtime::endDeviceAccess(ptr); });
}

adsmError_t adsmHostAccessBegin(const void* ptr, size_t bytes, adsmAccess_t access) {
  return guarded([&] {
    requireValid(access);
    runtime::beginHostAccess(ADSM_REQUIRED(ptr), bytes, access);
  });
}

adsmError_t adsmHostAccessEnd(const void* ptr) {
  return guarded([&] { runtime::endHostAccess(ptr); });
}

adsmError_t adsmGetMemoryUse(adsmMemoryUse* use, const void* ptr) {
  return guarded([&] {
    if (ADSM_REQUIRED(use)->size != sizeof *use) {
      throw Error(adsmErrorInvalidValue,
                  "set the `size` of an adsmMemoryUse to sizeof(adsmMemoryUse) before asking for it");
    }
    *use = runtime::memoryUse(ptr);
  });
}
