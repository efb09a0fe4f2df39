#include <fmt/format.h>

#include "libadsm/memory/small_objects.hpp"
#include "libadsm/runtime/context.hpp"
#include "libadsm/runtime/foreign.hpp"
#include "libadsm/runtime/host_access.hpp"
#include "os/process.hpp"

namespace adsm::runtime {
namespace {

using memory::Region;
namespace small = memory::small;

Error outOfMemory(std::size_t bytes, std::uint64_t available, std::string_view of) {
  return {adsmErrorOutOfMemory,
          fmt::format("out of memory: {} bytes were asked for, and {} has {} bytes", bytes, of, available)};
}

void* allocateOutside(const Session& session, std::size_t bytes, MemoryKind kind, unsigned flags) {
  const transfer::Device& first = session.machine()[0];
  const std::string action = fmt::format("allocate {} bytes", bytes);
  void* pointer = nullptr;
  if (kind == MemoryKind::device) {
    CUdeviceptr address = 0;
    session->coherence.withRoom(0, [&] { first.check(first.use().MemAlloc(&address, bytes), action); });
    pointer = pointerTo(address);
  } else {
    const unsigned everywhere = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
    first.check(first.use().MemHostAlloc(&pointer, bytes, flags | everywhere), action);
  }
  session->outside.add({kind, pointer, bytes, pointer, flags});
  return pointer;
}

void releaseOutside(Session& session, const Allocation& allocation) {
  session->outside.remove(allocation);
  if (session.machine().hasFailed()) return;
  // Nothing records which work uses such memory.
  waitForFrontier(session, session->streams->everything());
  const driver::Driver& driver = session.machine()[0].use();
  const CUresult result = allocation.kind == MemoryKind::device   ? driver.MemFree(addressOf(allocation.base))
                          : allocation.kind == MemoryKind::pinned ? driver.MemFreeHost(allocation.base)
                                                                  : driver.MemHostUnregister(allocation.base);
  session.machine().check(result, "free memory");
}

std::optional<Allocation> find(const Session& session, const void* pointer) {
  if (const std::optional<Range> found = session->heap.find(addressOf(pointer))) {
    const bool shared = session->coherence.directory().find(found->begin)->kind == Region::Kind::shared;
    void* base = pointerTo(found->begin);
    return Allocation{shared ? MemoryKind::shared : MemoryKind::device, base, found->size(), base};
  }
  const Allocation* outside = session->outside.find(pointer);
  return outside != nullptr ? std::optional(*outside) : std::nullopt;
}

bool hasHostScope(const Session& session, Range range) {
  const auto scope = session->hostScopes.lower_bound(pointerTo(range.begin));
  return scope != session->hostScopes.end() && range.contains(addressOf(scope->first));
}

void requireRoomOnHost(std::size_t bytes) {
  static const std::uint64_t onHost = os::memoryAndSwapBytes();
  if (bytes > onHost) throw outOfMemory(bytes, onHost, "the host");
}

std::uint64_t takeSlab() {
  const Session session(Session::Needs::memory);
  return session->heap.addRegion(small::slabBytes, Region::Kind::shared, small::slabAlignment).bytes.begin;
}

// A thread that is ending has nobody to tell of a failure. The slab's addresses then stay out of use.
void giveSlab(std::uint64_t slab) try {
  const Session session(Session::Needs::memory);
  dropHostAccesses(session, {slab, slab + small::slabBytes});
  session->heap.release(slab);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace

void startSmallObjects(Range arena) {
  if (!small::start(arena, {takeSlab, giveSlab})) {
    throw Error(adsmErrorOutOfMemory,
                "cannot reserve addresses for the allocator's tables (is ulimit -v set?)");
  }
}

void* allocate(std::size_t bytes, MemoryKind kind, unsigned flags) {
  const Session session;
  if (bytes == 0) return nullptr;
  if (kind == MemoryKind::pinned || (kind == MemoryKind::device && noticeForeignCode(*session))) {
    return allocateOutside(session, bytes, kind, flags);
  }
  const std::uint64_t onDevices = session.machine().memoryBytes();
  if (kind == MemoryKind::device) {
    const std::uint64_t left = onDevices - session->deviceKindBytes;
    if (bytes > left) throw outOfMemory(bytes, left, "the free memory of all devices together");
  } else if (bytes > onDevices && bytes - onDevices > os::memoryAndSwapBytes()) {
    throw outOfMemory(bytes, onDevices + os::memoryAndSwapBytes(), "the host with all devices together");
  }
  const Region& region = session->heap.addRegion(
      bytes, kind == MemoryKind::device ? Region::Kind::deviceOnly : Region::Kind::shared);
  if (kind == MemoryKind::device) session->deviceKindBytes += bytes;
  return pointerTo(region.bytes.begin);
}

void* allocateObject(std::size_t bytes, std::size_t alignment) {
  bytes = std::max<std::size_t>(bytes, 1);
  if (std::max(bytes, alignment) <= small::largest) {
    if (small::table.grains == 0) {
      const Session starting(Session::Needs::memory);
    }
    return small::allocate(roundUp(bytes, alignment));
  }
  requireRoomOnHost(bytes);
  const Session session(Session::Needs::memory);
  return pointerTo(session->heap.addRegion(bytes, Region::Kind::shared, alignment).bytes.begin);
}

bool growInPlace(void* pointer, std::size_t bytes) {
  requireRoomOnHost(bytes);
  const Session session(Session::Needs::memory);
  Region* region = session->coherence.directory().find(addressOf(pointer));
  return region != nullptr && !small::isInSlab(addressOf(pointer)) && !hasHostScope(session, region->bytes) &&
         session->heap.grow(*region, bytes);
}

void registerHost(void* pointer, std::size_t bytes, unsigned flags) {
  const Session session;
  const bool isHeap = session->heap.isUnpromoted(addressOf(pointer));
  if (isHeap) memory::preloadedHeap()->forbidPromotion(addressOf(pointer));
  if (!isHeap && session->coherence.arena().range().overlaps(Range::at(pointer, bytes))) {
    throw Error(adsmErrorInvalidValue, "shared memory cannot be registered: adsm pins it as it needs to");
  }
  const driver::Driver& driver = session.machine()[0].use();
  session.machine().check(
      driver.MemHostRegister(pointer, bytes,
                             flags | CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP),
      "register host memory");
  CUdeviceptr onDevice = 0;
  session.machine().check(driver.MemHostGetDevicePointer(&onDevice, pointer, 0), "map host memory");
  session->outside.add({MemoryKind::registered, pointer, bytes, pointerTo(onDevice), flags});
}

void release(void* pointer) {
  if (pointer == nullptr || small::release(pointer)) return;
  Session session(Session::Needs::memory);
  const std::optional<Allocation> allocation = find(session, pointer);
  if (!allocation) {
    throw Error(adsmErrorInvalidValue,
                fmt::format("cannot free {}: adsm did not allocate it, or it was freed already", pointer));
  }
  if (allocation->base != pointer) {
    throw Error(adsmErrorInvalidValue,
                fmt::format("cannot free {}: it points into the allocation at {}, not at its start", pointer,
                            allocation->base));
  }
  if (session->variables.contains(addressOf(pointer))) {
    throw Error(adsmErrorInvalidValue, fmt::format("cannot free {}: it is a module's variable", pointer));
  }
  if (session->outside.find(pointer) != nullptr) return releaseOutside(session, *allocation);
  dropHostAccesses(session, Range::at(pointer, allocation->bytes));
  if (allocation->kind == MemoryKind::device) session->deviceKindBytes -= allocation->bytes;
  session->heap.release(addressOf(pointer));
}

std::optional<Allocation> findAllocation(const void* pointer) {
  return find(Session(Session::Needs::memory), pointer);
}

MemoryInfo memoryInfo() {
  const Session session;
  if (!noticeForeignCode(*session)) {
    const std::uint64_t total = session.machine().memoryBytes();
    return {total - session->deviceKindBytes, total};
  }
  MemoryInfo info;
  session.machine().check(session.machine()[0].use().MemGetInfo(&info.free, &info.total),
                          "ask for free memory");
  return info;
}

}  // namespace adsm::runtime
