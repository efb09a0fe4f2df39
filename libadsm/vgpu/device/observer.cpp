#include "libadsm/vgpu/device/observer.hpp"

#include <array>
#include <atomic>

#include "libadsm/vgpu/device/handles.hpp"
#include "libadsm/vgpu/device/machine.hpp"

namespace adsm::vgpu::device {
namespace {

std::atomic<std::uint64_t> remoteByteCount = 0;

std::mutex recording;
std::atomic<adsmVirtualRecorder> currentRecorder = nullptr;
void* recorderUser = nullptr;

// The regions that this thread touched last, so that most accesses take no lock.
struct RecentRegions {
  std::uint64_t observer = 0;
  std::array<const Region*, 8> regions{};
  std::size_t next = 0;
};
thread_local RecentRegions recent;

void record(const MemoryAccess& access) {
  const adsmVirtualAccess recorded = {
      .address = access.address,
      .size = access.size,
      .reads = access.kind != MemoryAccess::Kind::write ? 1U : 0U,
      .writes = access.kind != MemoryAccess::Kind::read ? 1U : 0U,
      .threadBlock = {access.threadBlock.x, access.threadBlock.y, access.threadBlock.z}};
  const std::lock_guard lock(recording);
  if (const adsmVirtualRecorder recorder = currentRecorder) recorder(&recorded, recorderUser);
}

}  // namespace

LaunchObserver::LaunchObserver(unsigned device, std::uint64_t sequence)
    : device_(device), sequence_(sequence), identity_(newHandleValue()), checking_(machine().checking()) {}

bool LaunchObserver::allow(const MemoryAccess& access) {
  const Region* region = regionAt(access.address);
  if (region == nullptr || !region->holds(access.address, access.size)) {
    return refuse(access, "that is not mapped device memory");
  }
  const Region::Grant& grant = region->grants[device_];
  const bool remote = region->owner().value_or(device_) != device_;
  if (grant.access < (access.kind == MemoryAccess::Kind::read ? Access::read : Access::readWrite)) {
    return refuse(access, remote ? "it has no such peer grant" : "it has not been granted that access");
  }
  if (checking_ && grant.since > sequence_) return refuse(access, "that was mapped only after the launch");
  if (checking_ && remote && access.kind == MemoryAccess::Kind::atomic) {
    return refuse(access, "an atomic on a peer's memory is not atomic on every link",
                  CUDA_ERROR_INVALID_ADDRESS_SPACE);
  }
  if (remote) remoteByteCount.fetch_add(access.size, std::memory_order_relaxed);
  if (checking_ && currentRecorder.load(std::memory_order_relaxed) != nullptr) record(access);
  return true;
}

const Region* LaunchObserver::regionAt(std::uint64_t address) {
  RecentRegions& mine = recent;
  if (mine.observer != identity_) mine = {.observer = identity_};
  for (const Region* region : mine.regions) {
    if (region != nullptr && region->holds(address, 1)) return region;
  }
  const std::lock_guard lock(mutex_);
  auto found = touched_.lower_bound(address);
  if (found == touched_.end() || !found->second->holds(address, 1)) {
    const Lease region = machine().memory.find(address);
    if (!region) return nullptr;
    try {
      region->requirePinnedPages(region->address, region->bytes, true);
    } catch (const Failure& failure) {
      if (!refusal_) refusal_ = failure;
      return nullptr;
    }
    found = touched_.emplace(region->address + region->bytes - 1, region).first;
  }
  return mine.regions[mine.next++ % mine.regions.size()] = found->second.get();
}

bool LaunchObserver::refuse(const MemoryAccess& access, const std::string& reason, CUresult code) {
  const std::lock_guard lock(mutex_);
  if (!refusal_) {
    refusal_ = Failure(code, "virtual GPU " + std::to_string(device_) +
                                 (access.kind == MemoryAccess::Kind::read ? " reads " : " writes ") +
                                 describeRange(access.address, access.size) + ", but " + reason);
  }
  return false;
}

std::optional<Failure> LaunchObserver::refusal() {
  const std::lock_guard lock(mutex_);
  return refusal_;
}

std::uint64_t remoteBytes() {
  return remoteByteCount;
}

void setRecorder(adsmVirtualRecorder recorder, void* user) {
  const std::lock_guard lock(recording);
  currentRecorder = recorder;
  recorderUser = user;
}

}  // namespace adsm::vgpu::device
