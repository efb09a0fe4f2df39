// What lies at each device address, and who may touch it.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "libadsm/vgpu/device/failure.hpp"
#include "libadsm/vgpu/device/properties.hpp"
#include "libadsm/vgpu/device/storage.hpp"

namespace adsm::vgpu::device {

using Access = os::Protection;

inline std::byte* onCpu(std::uint64_t deviceAddress) {
  return reinterpret_cast<std::byte*>(deviceAddress + displacement());
}

// Registered memory needs no second mapping: this is the device address that leads to it.
inline std::uint64_t seenFromDevice(const void* registered) {
  return reinterpret_cast<std::uint64_t>(registered) - displacement();
}

// Mapped device addresses. Only what is atomic changes once it is in Memory.
struct Region {
  enum class Kind : std::uint8_t { allocation, internal, mapping, pinned, registered };
  struct Grant {
    std::atomic<Access> access = Access::none;
    std::atomic<std::uint64_t> since = 0;  // the first operation that may rely on it
  };

  bool holds(std::uint64_t start, std::uint64_t count) const {
    return start - address < bytes && count <= bytes - (start - address);
  }
  std::optional<unsigned> owner() const { return pages ? pages->store.device : std::nullopt; }
  bool onHost() const { return !owner(); }
  // In checking mode, throws if this part of a registered region is no longer what was pinned.
  void requirePinnedPages(std::uint64_t start, std::uint64_t count, bool compare) const;

  Kind kind = Kind::allocation;
  std::uint64_t address = 0, bytes = 0;
  std::shared_ptr<Pages> pages;
  std::unique_ptr<Reservation> reservation;  // unless the caller made it
  std::unique_ptr<os::backing::Witness> witness;
  std::array<Grant, properties::maxDevices> grants;
  std::atomic<unsigned> leases = 0;
};

// Keeps a region from being removed while an operation may touch it.
using Lease = std::shared_ptr<const Region>;
// An internal region, which goes when its last owner does.
using Buffer = std::shared_ptr<const Region>;

// Any thread may use it. Its lock comes before those of storage.hpp, and is never held with the scheduler's.
class Memory {
 public:
  struct Hooks {
    std::function<std::uint64_t()> nextSequence;
    std::function<void(const Failure&)> brokenRule;  // set in checking mode
  };
  Memory(unsigned devices, std::uint64_t bytesEach, Hooks hooks);

  Store& storeOf(unsigned device) { return *stores_[device]; }
  std::shared_ptr<Pages> newPages(Store& store, std::uint64_t bytes) const;

  std::uint64_t allocate(unsigned device, std::uint64_t bytes);
  std::uint64_t allocatePinned(std::uint64_t bytes);
  Buffer allocateInternal(unsigned device, std::uint64_t bytes, bool zeroed);
  void registerHost(void* start, std::uint64_t bytes, Access access);
  // The region of this kind that starts there, if any. In checking mode no work may be using it; else it is
  // awaited.
  bool remove(std::uint64_t address, Region::Kind kind);

  std::uint64_t reserve(std::uint64_t bytes, std::uint64_t alignment);
  void unreserve(std::uint64_t address, std::uint64_t bytes);
  void map(std::uint64_t address, std::shared_ptr<Pages> pages);
  // This and setAccess return how many mappings that was.
  std::size_t unmap(std::uint64_t address, std::uint64_t bytes);
  struct Request {
    unsigned device = 0;
    Access access = Access::none;
  };
  std::size_t setAccess(std::uint64_t address, std::uint64_t bytes, std::span<const Request> requests,
                        bool peerAccess);
  // Whether any reservation holds the memory of two devices, as a window with a peer's chunks does.
  bool mixesOwners();
  // Whether an aligned word of these arguments points into a reservation that holds another device's memory.
  bool leadsToPeer(std::span<const std::byte> arguments, unsigned device);

  Lease find(std::uint64_t address);  // null if nothing is there
  // All of the range, which only adjacent mappings may share. Throws otherwise.
  std::vector<Lease> findAll(std::uint64_t address, std::uint64_t bytes);
  // The pinned or registered region that holds all of a host range; null if none holds any. Throws otherwise.
  Lease findHost(const void* start, std::uint64_t bytes);

 private:
  using Lock = std::unique_lock<std::mutex>;
  using RegionRef = std::shared_ptr<Region>;
  struct Window {
    std::unique_ptr<Reservation> reservation;
    std::map<unsigned, std::int64_t> mappings;  // by owner
  };

  RegionRef newRegion(Region::Kind kind, std::shared_ptr<Pages> pages, std::uint64_t bytes);
  RegionRef firstWithin(std::uint64_t address, std::uint64_t bytes) const;
  RegionRef firstOnHostWithin(const void* start, std::uint64_t bytes) const;
  std::vector<RegionRef> covering(std::uint64_t address, std::uint64_t bytes) const;
  std::vector<RegionRef> wholeMappings(std::uint64_t address, std::uint64_t bytes) const;
  Window& windowHolding(std::uint64_t address, std::uint64_t bytes);
  void countMapping(const Region& region, int change);
  void grant(Region& region, unsigned device, Access access) const;
  void drop(Lock& lock, const std::vector<RegionRef>& regions);
  Lease lease(const RegionRef& region);

  Hooks hooks_;
  std::vector<std::unique_ptr<Store>> stores_;
  Store host_;

  std::mutex mutex_;
  std::condition_variable leaseEnded_;
  std::map<std::uint64_t, RegionRef> regions_;
  std::map<std::uint64_t, Window> windows_;
};

}  // namespace adsm::vgpu::device
