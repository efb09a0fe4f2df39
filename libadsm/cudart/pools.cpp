// Stream-ordered allocation. The runtime's allocator already reuses memory in the order of the work that uses
// it, so a pool holds no memory of its own, and only counts.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "libadsm/cudart/allocation.hpp"
#include "libadsm/cudart/capture.hpp"
#include "libadsm/cudart/table.hpp"

struct CUmemPoolHandle_st {
  std::mutex mutex;
  std::map<cudaMemPoolAttr, std::uint64_t> values{{cudaMemPoolReuseFollowEventDependencies, 1},
                                                  {cudaMemPoolReuseAllowOpportunistic, 1},
                                                  {cudaMemPoolReuseAllowInternalDependencies, 1}};

  void count(std::int64_t bytes) {
    const std::lock_guard lock(mutex);
    const std::uint64_t used = values[cudaMemPoolAttrUsedMemCurrent] += bytes;
    values[cudaMemPoolAttrReservedMemCurrent] = used;
    for (const cudaMemPoolAttr peak : {cudaMemPoolAttrUsedMemHigh, cudaMemPoolAttrReservedMemHigh}) {
      values[peak] = std::max(values[peak], used);
    }
  }
};

using namespace adsm;
using namespace adsm::cudart;

namespace {

using Pool = std::shared_ptr<CUmemPoolHandle_st>;

struct Pools {
  Table<cudaMemPool_t, Pool> live;
  cudaMemPool_t standard = create();
  std::atomic<cudaMemPool_t> current = standard;

  cudaMemPool_t create() {
    const Pool pool = std::make_shared<CUmemPoolHandle_st>();
    live.set(pool.get(), pool);
    return pool.get();
  }
};

Pool poolAt(cudaMemPool_t pool) {
  return immortal<Pools>().live.get(pool);
}

// Reuse policies are ints; the other attributes have 64 bits.
bool isPolicy(cudaMemPoolAttr attribute) {
  require(attribute >= cudaMemPoolReuseFollowEventDependencies && attribute <= cudaMemPoolAttrUsedMemHigh);
  return attribute < cudaMemPoolAttrReleaseThreshold;
}

void requireDeviceLocation(const cudaMemLocation& location) {
  if (location.type != cudaMemLocationTypeDevice) refuse("a memory pool on the host");
  requireDevice(location.id);
}

std::shared_ptr<void> allocateFrom(const Pool& pool, std::size_t bytes) {
  void* const pointer = runtime::allocate(bytes, runtime::MemoryKind::device);
  const auto counted = static_cast<std::int64_t>(bytes);
  pool->count(counted);
  return {pointer, [pool, counted](void* memory) {
            pool->count(-counted);
            query([&] { runtime::release(memory); });
          }};
}

}  // namespace

extern "C" {

// In a graph the address is fixed at capture, and each launch hands it to the program again.
cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return call([&] {
    at(pointer) = nullptr;
    runtime::streamInfo(resolve(stream));
    if (bytes == 0) return;
    const std::shared_ptr<void> memory = allocateFrom(poolAt(pool), bytes);
    submit(stream, {cudaGraphNodeTypeMemAlloc, [memory](CUstream) { handOver(memory); }});
    *pointer = memory.get();
  });
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return cudaMallocFromPoolAsync(pointer, bytes, immortal<Pools>().current, stream);
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return call([&] {
    runtime::streamInfo(resolve(stream));
    if (pointer == nullptr) return;
    submit(stream, {cudaGraphNodeTypeMemFree, [pointer](CUstream) { freeOnDevice(pointer); }});
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return call([&] {
    require(pool != nullptr);
    requireDeviceLocation(at(properties).location);
    if (properties->allocType != cudaMemAllocationTypePinned) refuse("a pool of managed memory");
    if (properties->handleTypes != cudaMemHandleTypeNone) refuse("a memory pool shared between processes");
    *pool = immortal<Pools>().create();
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  return call([&] {
    auto& pools = immortal<Pools>();
    require(pool != pools.standard && pools.live.take(pool).has_value());
    pools.current.compare_exchange_strong(pool, pools.standard);
  });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return call([&] {
    requireDevice(device);
    at(pool) = immortal<Pools>().standard;
  });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return call([&] {
    requireDevice(device);
    at(pool) = immortal<Pools>().current;
  });
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
  return call([&] {
    requireDevice(device);
    immortal<Pools>().current = poolAt(pool).get();
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t) {
  return call([&] { poolAt(pool); });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return call([&] {
    const Pool pool = poolAt(handle);
    const std::lock_guard lock(pool->mutex);
    if (isPolicy(attribute)) {
      at(static_cast<int*>(value)) = static_cast<int>(pool->values[attribute]);
    } else {
      at(static_cast<std::uint64_t*>(value)) = pool->values[attribute];
    }
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return call([&] {
    const Pool pool = poolAt(handle);
    const std::uint64_t given =
        isPolicy(attribute) ? at(static_cast<int*>(value)) : at(static_cast<std::uint64_t*>(value));
    const bool isPeak =
        attribute == cudaMemPoolAttrReservedMemHigh || attribute == cudaMemPoolAttrUsedMemHigh;
    require(attribute <= cudaMemPoolAttrReleaseThreshold || (isPeak && given == 0));
    const std::lock_guard lock(pool->mutex);
    pool->values[attribute] = isPeak ? pool->values[cudaMemPoolAttrUsedMemCurrent] : given;
  });
}

// A pool's own device always has access, and there is no other.
cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* grants, size_t count) {
  return call([&] {
    poolAt(pool);
    require(grants != nullptr || count == 0);
    for (const cudaMemAccessDesc& grant : std::span(grants, count)) {
      requireDeviceLocation(grant.location);
      require(grant.flags == cudaMemAccessFlagsProtReadWrite, cudaErrorInvalidDevice);
    }
  });
}

cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags* flags, cudaMemPool_t pool, cudaMemLocation* location) {
  return call([&] {
    poolAt(pool);
    requireDeviceLocation(at(location));
    at(flags) = cudaMemAccessFlagsProtReadWrite;
  });
}
}
