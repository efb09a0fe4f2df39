#include "libadsm/cudart/allocation.hpp"

#include <limits>

#include "libadsm/cudart/capture.hpp"
#include "libadsm/cudart/reset.hpp"
#include "libadsm/cudart/table.hpp"

namespace adsm::cudart {
namespace {

using runtime::MemoryKind;

// Null for memory that has no other holder, and is simply released.
using Owned = Table<void*, std::shared_ptr<void>>;

constexpr std::size_t pitchAlignment = 512;

void allocate(void** pointer, std::size_t bytes, MemoryKind kind, unsigned flags = 0) {
  at(pointer) = nullptr;
  *pointer = runtime::allocate(bytes, kind, flags);
  if (*pointer != nullptr) immortal<Owned>().set(*pointer, nullptr);
}

std::size_t product(std::size_t left, std::size_t right) {
  require(right == 0 || left <= std::numeric_limits<std::size_t>::max() / right, cudaErrorMemoryAllocation);
  return left * right;
}

// Returns the pitch.
std::size_t allocateRows(void** pointer, std::size_t width, std::size_t rows) {
  const std::size_t pitch = product(width / pitchAlignment + (width % pitchAlignment != 0), pitchAlignment);
  allocate(pointer, product(pitch, rows), MemoryKind::device);
  return pitch;
}

bool startsAllocation(const void* pointer, MemoryKind kind) {
  const auto allocation = runtime::findAllocation(pointer);
  return allocation && allocation->base == pointer && allocation->kind == kind;
}

void release(void* pointer) {
  if (immortal<Owned>().take(pointer).value_or(nullptr) == nullptr) runtime::release(pointer);
}

// Programs count on the calls that free memory to wait for the device.
void waitAndRelease(void* pointer) {
  runtime::synchronize();
  release(pointer);
}

runtime::Allocation hostAllocation(const void* pointer) {
  const auto allocation = runtime::findAllocation(pointer);
  require(allocation && allocation->kind != MemoryKind::device);
  return *allocation;
}

void* devicePointerFor(const void* pointer, const runtime::Allocation& allocation) {
  const std::ptrdiff_t offset = static_cast<const char*>(pointer) - static_cast<char*>(allocation.base);
  return static_cast<char*>(allocation.devicePointer) + offset;
}

// Whether a location is the host's.
bool isHost(cudaMemLocation location) {
  require(location.type >= cudaMemLocationTypeDevice && location.type <= cudaMemLocationTypeHostNumaCurrent);
  if (location.type == cudaMemLocationTypeDevice) requireDevice(location.id);
  return location.type != cudaMemLocationTypeDevice;
}

void prefetch(const void* pointer, std::size_t bytes, cudaMemLocation location, cudaStream_t stream) {
  require(pointer != nullptr);
  const bool toHost = isHost(location);
  submit(stream,
         {.enqueue = [=](CUstream resolved) { runtime::prefetch(pointer, bytes, toHost, resolved); }});
}

}  // namespace

bool isOnDevice(const void* pointer) {
  const auto allocation = runtime::findAllocation(pointer);
  return allocation && isOnDevice(allocation->kind);
}

void handOver(std::shared_ptr<void> memory) {
  void* const pointer = memory.get();
  immortal<Owned>().set(pointer, std::move(memory));
}

void freeOnDevice(void* pointer) {
  require(startsAllocation(pointer, MemoryKind::device) || startsAllocation(pointer, MemoryKind::shared));
  release(pointer);
}

void resetAllocations() {
  for (const auto& [pointer, holder] : immortal<Owned>().takeAll()) {
    // adsmFree may have freed it, and adsmAlloc, whose memory has no flags, may have reused the address.
    const auto allocation = runtime::findAllocation(pointer);
    if (holder != nullptr || !allocation || allocation->base != pointer) continue;
    if (allocation->kind != MemoryKind::shared || allocation->flags != 0) runtime::release(pointer);
  }
}

}  // namespace adsm::cudart

using namespace adsm;
using namespace adsm::cudart;

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return call([&] { allocate(pointer, bytes, MemoryKind::device); });
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  return call([&] {
    require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost);
    allocate(pointer, bytes, MemoryKind::shared, flags);
  });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return call([&] {
    require(pitch != nullptr);
    *pitch = allocateRows(pointer, width, height);
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pitched, cudaExtent extent) {
  return call([&] {
    at(pitched) = {nullptr, 0, extent.width, extent.height};
    pitched->pitch = allocateRows(&pitched->ptr, extent.width, product(extent.height, extent.depth));
  });
}

cudaError_t cudaFree(void* pointer) {
  return call([&] {
    runtime::firstDevice();  // freeing null is the usual way to start CUDA
    if (pointer == nullptr) return;
    runtime::synchronize();
    freeOnDevice(pointer);
  });
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return call([&] {
    require(flags <= (cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined));
    allocate(pointer, bytes, MemoryKind::pinned, flags);
  });
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return cudaHostAlloc(pointer, bytes, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void* pointer) {
  return call([&] {
    if (pointer == nullptr) return;
    require(startsAllocation(pointer, MemoryKind::pinned));
    waitAndRelease(pointer);
  });
}

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned flags) {
  return call([&] {
    require(pointer != nullptr && bytes != 0 && flags < 2 * cudaHostRegisterReadOnly);
    const auto existing = runtime::findAllocation(pointer);
    require(!existing || isOnDevice(existing->kind), cudaErrorHostMemoryAlreadyRegistered);
    runtime::registerHost(pointer, bytes, flags);
    immortal<Owned>().set(pointer, nullptr);
  });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return call([&] {
    require(startsAllocation(pointer, MemoryKind::registered), cudaErrorHostMemoryNotRegistered);
    waitAndRelease(pointer);
  });
}

cudaError_t cudaHostGetDevicePointer(void** devicePointer, void* pointer, unsigned flags) {
  return call([&] {
    require(flags == 0);
    at(devicePointer) = devicePointerFor(pointer, hostAllocation(pointer));
  });
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* pointer) {
  return call([&] { at(flags) = hostAllocation(pointer).flags | cudaHostAllocMapped; });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return call([&] {
    const runtime::MemoryInfo memory = runtime::memoryInfo();
    if (free != nullptr) *free = memory.free;
    if (total != nullptr) *total = memory.total;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return call([&] {
    void* const given = const_cast<void*>(pointer);
    const auto allocation = runtime::findAllocation(pointer);
    if (!allocation) {
      at(attributes) = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, given};
    } else if (allocation->kind == MemoryKind::device) {
      at(attributes) = {cudaMemoryTypeDevice, 0, given, nullptr};
    } else {
      const cudaMemoryType type = isOnDevice(allocation->kind) ? cudaMemoryTypeManaged : cudaMemoryTypeHost;
      at(attributes) = {type, 0, devicePointerFor(pointer, *allocation), given};
    }
  });
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, cudaMemLocation location, unsigned flags,
                                 cudaStream_t stream) {
  return call([&] {
    require(flags == 0);
    prefetch(pointer, bytes, location, stream);
  });
}

cudaError_t cudaMemPrefetchBatchAsync(void** pointers, size_t* sizes, size_t count,
                                      cudaMemLocation* locations, size_t* firstIndices, size_t locationCount,
                                      unsigned long long flags, cudaStream_t stream) {
  return call([&] {
    require(pointers != nullptr && sizes != nullptr && locations != nullptr && flags == 0);
    require(locationCount != 0 && at(firstIndices) == 0);
    for (std::size_t index = 0, location = 0; index < count; ++index) {
      if (location + 1 < locationCount && firstIndices[location + 1] == index) ++location;
      prefetch(pointers[index], sizes[index], locations[location], stream);
    }
  });
}

// Footprints already say what advice would: what a kernel reads, what it writes, and on which device.
cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice,
                          cudaMemLocation location) {
  return call([&] {
    require(pointer != nullptr && bytes != 0);
    require(advice >= cudaMemAdviseSetReadMostly && advice <= cudaMemAdviseUnsetAccessedBy);
    if (advice == cudaMemAdviseSetPreferredLocation || advice >= cudaMemAdviseSetAccessedBy) isHost(location);
  });
}

// The host may always touch what no running kernel uses, which is all that attaching promises.
cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t, unsigned flags) {
  return call([&] {
    runtime::streamInfo(resolve(stream));
    require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost || flags == cudaMemAttachSingle);
    require(hostAllocation(pointer).kind == MemoryKind::shared);
  });
}
}
