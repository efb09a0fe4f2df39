// The calls that allocate, pin and map memory.
#include <algorithm>
#include <bit>

#include "libadsm/vgpu/device/calls.hpp"
#include "libadsm/vgpu/device/handles.hpp"
#include "libadsm/vgpu/device/machine.hpp"

namespace adsm::vgpu::device {
namespace {

using model::Profile;

auto& handles() {
  return immortal<HandleTable<CUmemGenericAllocationHandle, Pages>>("allocation handle",
                                                                    CUDA_ERROR_INVALID_VALUE);
}

unsigned deviceAt(const CUmemLocation& location) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE, "the location must be a device");
  return machine().ordinal(location.id);
}

unsigned deviceFor(const CUmemAllocationProp* description) {
  require(input(description).type == CU_MEM_ALLOCATION_TYPE_PINNED, "the allocation type must be pinned");
  require(description->requestedHandleTypes == CU_MEM_HANDLE_TYPE_NONE, "virtual GPUs belong to one process",
          CUDA_ERROR_NOT_SUPPORTED);
  return deviceAt(description->location);
}

void requireGranular(std::uint64_t address, std::uint64_t bytes) {
  require(bytes != 0 && address % properties::granularity == 0 && bytes % properties::granularity == 0,
          "addresses and sizes must be multiples of the allocation granularity");
}

Access accessFor(CUmemAccess_flags flags) {
  switch (flags) {
    case CU_MEM_ACCESS_FLAGS_PROT_NONE: return Access::none;
    case CU_MEM_ACCESS_FLAGS_PROT_READ: return Access::read;
    case CU_MEM_ACCESS_FLAGS_PROT_READWRITE: return Access::readWrite;
    default: throw Failure(CUDA_ERROR_INVALID_VALUE, "no such access flag");
  }
}

}  // namespace

void drainBeforeFreeing(std::uint64_t address) {
  Machine& all = machine();
  if (all.checking()) return;
  std::optional<unsigned> owner;
  if (const Lease region = all.memory.find(address)) owner = region->owner();
  for (const auto& context : all.contexts) {
    if (!owner || owner == context->device) all.drain(*context);
  }
}

CUresult calls::MemGetInfo(std::size_t* free, std::size_t* total) {
  const Store& store = machine().memory.storeOf(currentContext().device);
  if (free != nullptr) *free = store.freeBytes();
  if (total != nullptr) *total = store.capacity;
  return CUDA_SUCCESS;
}

CUresult calls::MemAlloc(CUdeviceptr* address, std::size_t bytes) {
  const Context& context = currentContext();
  require(bytes != 0, "the size is 0");
  CUdeviceptr& result = output(address);
  result = machine().memory.allocate(context.device, bytes);
  for (const auto cost : {&Profile::createUs, &Profile::mapUs, &Profile::setAccessUs}) charge(cost);
  return CUDA_SUCCESS;
}

CUresult calls::MemFree(CUdeviceptr address) {
  currentContext();
  if (address == 0) return CUDA_SUCCESS;
  drainBeforeFreeing(address);
  require(machine().memory.remove(address, Region::Kind::allocation), "that is not from cuMemAlloc");
  charge(&Profile::unmapUs);
  return CUDA_SUCCESS;
}

CUresult calls::MemHostAlloc(void** pointer, std::size_t bytes, unsigned flags) {
  currentContext();
  constexpr unsigned known =
      CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
  require((flags & ~known) == 0, "no such flag");
  void*& result = output(pointer);
  result = bytes == 0 ? nullptr : reinterpret_cast<void*>(machine().memory.allocatePinned(bytes));
  chargeForPinning(bytes);
  return CUDA_SUCCESS;
}

CUresult calls::MemFreeHost(void* pointer) {
  currentContext();
  if (pointer == nullptr) return CUDA_SUCCESS;
  const auto address = reinterpret_cast<std::uint64_t>(pointer);
  drainBeforeFreeing(address);
  require(machine().memory.remove(address, Region::Kind::pinned), "that is not from cuMemHostAlloc");
  return CUDA_SUCCESS;
}

CUresult calls::MemHostRegister(void* start, std::size_t bytes, unsigned flags) {
  currentContext();
  require((flags & CU_MEMHOSTREGISTER_IOMEMORY) == 0, "virtual GPUs reach no I/O memory",
          CUDA_ERROR_NOT_SUPPORTED);
  constexpr unsigned known =
      CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_READ_ONLY;
  require((flags & ~known) == 0, "no such flag");
  require(start != nullptr && bytes != 0 && bytes < displacement(), "the range is null, empty or too large");
  machine().memory.registerHost(
      start, bytes, (flags & CU_MEMHOSTREGISTER_READ_ONLY) != 0 ? Access::read : Access::readWrite);
  chargeForPinning(bytes);
  return CUDA_SUCCESS;
}

CUresult calls::MemHostUnregister(void* start) {
  currentContext();
  require(machine().memory.remove(seenFromDevice(start), Region::Kind::registered),
          "no registration starts there", CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  return CUDA_SUCCESS;
}

CUresult calls::MemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned flags) {
  currentContext();
  require(flags == 0, "the flags must be 0");
  const Lease region = machine().memory.findHost(host, 1);
  require(region != nullptr, "that is neither pinned nor registered");
  output(address) =
      region->kind == Region::Kind::pinned ? reinterpret_cast<CUdeviceptr>(host) : seenFromDevice(host);
  return CUDA_SUCCESS;
}

CUresult calls::MemGetAllocationGranularity(std::size_t* granularity, const CUmemAllocationProp* description,
                                            CUmemAllocationGranularity_flags option) {
  deviceFor(description);
  require(option == CU_MEM_ALLOC_GRANULARITY_MINIMUM || option == CU_MEM_ALLOC_GRANULARITY_RECOMMENDED,
          "no such option");
  output(granularity) = properties::granularity;
  return CUDA_SUCCESS;
}

CUresult calls::MemAddressReserve(CUdeviceptr* address, std::size_t bytes, std::size_t alignment,
                                  CUdeviceptr hint, unsigned long long flags) {
  Memory& memory = machine().memory;
  require(bytes != 0 && bytes % os::pageBytes() == 0 && hint % os::pageBytes() == 0,
          "the size and the hint must be multiples of the page size");
  require(alignment == 0 || std::has_single_bit(alignment), "the alignment must be 0 or a power of two");
  require(flags == 0, "the flags must be 0");
  CUdeviceptr& result = output(address);
  result = memory.reserve(bytes, std::max<std::uint64_t>(alignment, properties::granularity));
  return CUDA_SUCCESS;
}

CUresult calls::MemAddressFree(CUdeviceptr address, std::size_t bytes) {
  machine().memory.unreserve(address, bytes);
  return CUDA_SUCCESS;
}

CUresult calls::MemCreate(CUmemGenericAllocationHandle* handle, std::size_t bytes,
                          const CUmemAllocationProp* description, unsigned long long flags) {
  Memory& memory = machine().memory;
  const unsigned device = deviceFor(description);
  requireGranular(0, bytes);
  require(flags == 0, "the flags must be 0");
  CUmemGenericAllocationHandle& result = output(handle);
  result = handles().add(memory.newPages(memory.storeOf(device), bytes));
  return CUDA_SUCCESS;
}

CUresult calls::MemRelease(CUmemGenericAllocationHandle handle) {
  handles().remove(handle);
  return CUDA_SUCCESS;
}

CUresult calls::MemMap(CUdeviceptr address, std::size_t bytes, std::size_t offset,
                       CUmemGenericAllocationHandle handle, unsigned long long flags) {
  std::shared_ptr<Pages> pages = handles().at(handle);
  requireGranular(address, bytes);
  require(flags == 0, "the flags must be 0");
  require(bytes <= pages->bytes, "the mapping is larger than the allocation");
  require(offset == 0 && bytes == pages->bytes, "only a whole allocation can be mapped",
          CUDA_ERROR_NOT_SUPPORTED);
  machine().memory.map(address, std::move(pages));
  return CUDA_SUCCESS;
}

CUresult calls::MemUnmap(CUdeviceptr address, std::size_t bytes) {
  charge(&Profile::unmapUs, static_cast<double>(machine().memory.unmap(address, bytes)));
  return CUDA_SUCCESS;
}

CUresult calls::MemSetAccess(CUdeviceptr address, std::size_t bytes, const CUmemAccessDesc* descriptions,
                             std::size_t count) {
  Machine& all = machine();
  require(descriptions != nullptr && count != 0, "no access is described");
  std::vector<Memory::Request> requests;
  for (const CUmemAccessDesc& description : std::span(descriptions, count)) {
    requests.push_back({deviceAt(description.location), accessFor(description.flags)});
  }
  const std::size_t mappings =
      all.memory.setAccess(address, bytes, requests, all.configuration.peerAccess != 0);
  charge(&Profile::setAccessUs, static_cast<double>(mappings * count));
  return CUDA_SUCCESS;
}

}  // namespace adsm::vgpu::device
