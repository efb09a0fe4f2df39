#include "libadsm/vgpu/device/memory.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "os/process.hpp"

namespace adsm::vgpu::device {
namespace {

namespace backing = os::backing;

// Not zero as an integer, a NaN as a float of any width, and no address.
constexpr std::uint8_t poison = 0xff;

std::uint64_t wholePages(std::uint64_t bytes) {
  require(bytes < displacement(), "more memory is asked for than can be addressed", CUDA_ERROR_OUT_OF_MEMORY);
  return roundUp(bytes, os::pageBytes());
}

Access widestGrant(const Region& region) {
  Access widest = Access::none;
  for (const Region::Grant& grant : region.grants) widest = std::max(widest, grant.access.load());
  return widest;
}

const char* removalOf(Region::Kind kind) {
  return kind == Region::Kind::mapping      ? "unmapped"
         : kind == Region::Kind::registered ? "unregistered"
                                            : "freed";
}

std::string describe(const Region& region) {
  const bool registered = region.kind == Region::Kind::registered;
  return describeRange(region.address + (registered ? displacement() : 0), region.bytes);
}

}  // namespace

void Region::requirePinnedPages(std::uint64_t start, std::uint64_t count, bool compare) const {
  if (!witness) return;
  const std::byte* host = onCpu(start);
  if (witness->lostPages(host, count) ||
      (compare && (!backing::allows(host, count, Access::read) || witness->showsOtherBytes(host, count)))) {
    throw Failure(CUDA_ERROR_ILLEGAL_ADDRESS,
                  "pinned pages were replaced or protected while they were registered: " + describe(*this));
  }
}

Memory::Memory(unsigned devices, std::uint64_t bytesEach, Hooks hooks)
    : hooks_(std::move(hooks)), host_(std::nullopt, os::memoryAndSwapBytes()) {
  for (unsigned device = 0; device < devices; ++device)
    stores_.push_back(std::make_unique<Store>(device, bytesEach));
}

std::shared_ptr<Pages> Memory::newPages(Store& store, std::uint64_t bytes) const {
  return std::make_shared<Pages>(store, wholePages(bytes), hooks_.brokenRule ? poison : 0);
}

Memory::RegionRef Memory::newRegion(Region::Kind kind, std::shared_ptr<Pages> pages, std::uint64_t bytes) {
  auto region = std::make_shared<Region>();
  region->kind = kind;
  region->reservation = std::make_unique<Reservation>(pages->bytes, alignmentFor(pages->bytes));
  region->address = region->reservation->address();
  region->bytes = bytes;
  pages->map(region->address + displacement(), Access::readWrite);
  if (kind == Region::Kind::pinned) pages->map(region->address, Access::readWrite);
  region->pages = std::move(pages);
  const Lock lock(mutex_);
  for (unsigned device = 0; device < stores_.size(); ++device) {
    if (region->onHost() || region->owner() == device) grant(*region, device, Access::readWrite);
  }
  return regions_[region->address] = region;
}

std::uint64_t Memory::allocate(unsigned device, std::uint64_t bytes) {
  return newRegion(Region::Kind::allocation, newPages(storeOf(device), bytes), bytes)->address;
}

std::uint64_t Memory::allocatePinned(std::uint64_t bytes) {
  return newRegion(Region::Kind::pinned, newPages(host_, bytes), bytes)->address;
}

Buffer Memory::allocateInternal(unsigned device, std::uint64_t bytes, bool zeroed) {
  auto pages = zeroed ? std::make_shared<Pages>(storeOf(device), wholePages(bytes), 0)
                      : newPages(storeOf(device), bytes);
  const Region* region = newRegion(Region::Kind::internal, std::move(pages), bytes).get();
  return {region, [this](const Region* unowned) {
            Lock lock(mutex_);
            const auto node = regions_.extract(unowned->address);
            lock.unlock();
          }};
}

void Memory::registerHost(void* start, std::uint64_t bytes, Access access) {
  auto region = std::make_shared<Region>();
  region->kind = Region::Kind::registered;
  region->address = seenFromDevice(start);
  region->bytes = bytes;
  if (!backing::allows(start, bytes, access)) {
    throw Failure(CUDA_ERROR_INVALID_VALUE,
                  "protected or unmapped pages cannot be pinned: " + describe(*region));
  }
  if (hooks_.brokenRule) region->witness = std::make_unique<backing::Witness>(start, bytes);
  const Lock lock(mutex_);
  if (const RegionRef other = firstOnHostWithin(start, bytes)) {
    throw Failure(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
                  describe(*region) + " overlap the pinned " + describe(*other));
  }
  for (unsigned device = 0; device < stores_.size(); ++device) grant(*region, device, access);
  regions_[region->address] = region;
}

bool Memory::remove(std::uint64_t address, Region::Kind kind) {
  Lock lock(mutex_);
  const auto found = regions_.find(address);
  if (found == regions_.end() || found->second->kind != kind) return false;
  const RegionRef region = found->second;
  drop(lock, {region});
  lock.unlock();
  try {
    region->requirePinnedPages(region->address, region->bytes, false);
  } catch (const Failure& failure) {
    hooks_.brokenRule(failure);
    throw;
  }
  return true;
}

void Memory::drop(Lock& lock, const std::vector<RegionRef>& regions) {
  for (const RegionRef& region : regions) {
    if (!hooks_.brokenRule || region->leases == 0) continue;
    const Failure failure(CUDA_ERROR_ILLEGAL_ADDRESS,
                          describe(*region) + " are " + removalOf(region->kind) + " under pending work");
    hooks_.brokenRule(failure);
    throw Failure(failure);
  }
  for (const RegionRef& region : regions) regions_.erase(region->address);
  for (const RegionRef& region : regions) leaseEnded_.wait(lock, [&] { return region->leases == 0; });
}

std::uint64_t Memory::reserve(std::uint64_t bytes, std::uint64_t alignment) {
  auto reservation = std::make_unique<Reservation>(bytes, alignment);
  const std::uint64_t address = reservation->address();
  const Lock lock(mutex_);
  windows_[address].reservation = std::move(reservation);
  return address;
}

void Memory::unreserve(std::uint64_t address, std::uint64_t bytes) {
  const Lock lock(mutex_);
  const auto found = windows_.find(address);
  require(found != windows_.end() && found->second.reservation->bytes() == bytes,
          "that is not exactly one reservation");
  require(!firstWithin(address, bytes), "part of the reservation is still mapped");
  windows_.erase(found);
}

void Memory::map(std::uint64_t address, std::shared_ptr<Pages> pages) {
  const std::uint64_t bytes = pages->bytes;
  const Lock lock(mutex_);
  windowHolding(address, bytes);
  require(!firstWithin(address, bytes), "part of the range is already mapped");
  pages->map(address + displacement(), Access::none);
  auto region = std::make_shared<Region>();
  region->kind = Region::Kind::mapping;
  region->address = address;
  region->bytes = bytes;
  region->pages = std::move(pages);
  countMapping(*region, 1);
  regions_[address] = std::move(region);
}

std::size_t Memory::unmap(std::uint64_t address, std::uint64_t bytes) {
  Lock lock(mutex_);
  const std::vector<RegionRef> regions = wholeMappings(address, bytes);
  drop(lock, regions);
  for (const RegionRef& region : regions) countMapping(*region, -1);
  if (!backing::reserveAgain(address + displacement(), bytes)) throwOutOfMappings();
  lock.unlock();
  return regions.size();
}

std::size_t Memory::setAccess(std::uint64_t address, std::uint64_t bytes, std::span<const Request> requests,
                              bool peerAccess) {
  const Lock lock(mutex_);
  const std::vector<RegionRef> regions = wholeMappings(address, bytes);
  for (const RegionRef& region : regions) {
    for (const Request& request : requests) {
      require(peerAccess || request.access == Access::none || region->owner() == request.device,
              "these devices have no peer access", CUDA_ERROR_INVALID_DEVICE);
    }
  }
  for (const RegionRef& region : regions) {
    const Access before = widestGrant(*region);
    for (const Request& request : requests) grant(*region, request.device, request.access);
    const Access after = widestGrant(*region);
    if (after != before && !backing::protect(region->address + displacement(), region->bytes, after)) {
      for (unsigned device = 0; device < stores_.size(); ++device) grant(*region, device, Access::none);
      throwOutOfMappings();
    }
  }
  return regions.size();
}

Memory::Window& Memory::windowHolding(std::uint64_t address, std::uint64_t bytes) {
  const auto after = windows_.upper_bound(address);
  const Reservation* reservation =
      after == windows_.begin() ? nullptr : std::prev(after)->second.reservation.get();
  require(reservation != nullptr && bytes <= reservation->bytes() &&
              address - reservation->address() <= reservation->bytes() - bytes,
          "the range is not inside a reservation");
  return std::prev(after)->second;
}

void Memory::countMapping(const Region& region, int change) {
  auto& mappings = windowHolding(region.address, region.bytes).mappings;
  const unsigned owner = *region.owner();
  mappings[owner] += change;
  if (mappings[owner] == 0) mappings.erase(owner);
}

bool Memory::mixesOwners() {
  const Lock lock(mutex_);
  return std::ranges::any_of(windows_, [](const auto& window) { return window.second.mappings.size() > 1; });
}

// Two small integers can look like an address in a large reservation, so one such word alone is no sign.
bool Memory::leadsToPeer(std::span<const std::byte> arguments, unsigned device) {
  const Lock lock(mutex_);
  std::map<std::uint64_t, const Window*> byOffset;
  const auto isPeers = [device](const Window* window) {
    return window->mappings.size() > window->mappings.count(device);
  };
  for (std::uint64_t word = 0; arguments.size() >= sizeof word; arguments = arguments.subspan(sizeof word)) {
    std::memcpy(&word, arguments.data(), sizeof word);
    const auto after = windows_.upper_bound(word);
    if (after == windows_.begin()) continue;
    const Window* window = &std::prev(after)->second;
    const std::uint64_t offset = word - window->reservation->address();
    if (offset >= window->reservation->bytes()) continue;
    if (isPeers(window) && firstWithin(word, 1)) return true;
    const Window* first = byOffset.try_emplace(offset, window).first->second;
    if (first != window && (isPeers(first) || isPeers(window))) return true;
  }
  return false;
}

void Memory::grant(Region& region, unsigned device, Access access) const {
  Region::Grant& grant = region.grants[device];
  // Host memory is exempt: a kernel that is already running can learn of it through other host memory.
  if (grant.access == Access::none && !region.onHost()) grant.since = hooks_.nextSequence();
  grant.access = access;
}

Memory::RegionRef Memory::firstWithin(std::uint64_t address, std::uint64_t bytes) const {
  const auto after = regions_.upper_bound(address);
  if (after != regions_.begin() && std::prev(after)->second->holds(address, 1))
    return std::prev(after)->second;
  return after != regions_.end() && after->first - address < bytes ? after->second : nullptr;
}

Memory::RegionRef Memory::firstOnHostWithin(const void* start, std::uint64_t bytes) const {
  RegionRef region = firstWithin(seenFromDevice(start), bytes);
  if (region && region->kind == Region::Kind::registered) return region;
  region = firstWithin(reinterpret_cast<std::uint64_t>(start), bytes);
  if (!region || region->kind == Region::Kind::registered) return nullptr;
  require(region->kind == Region::Kind::pinned, "a device address is given as host memory");
  return region;
}

std::vector<Memory::RegionRef> Memory::covering(std::uint64_t address, std::uint64_t bytes) const {
  std::vector<RegionRef> regions;
  for (std::uint64_t covered = 0; covered < bytes;) {
    RegionRef region = firstWithin(address + covered, 1);
    if (!region || (!regions.empty() && region->kind != Region::Kind::mapping)) {
      throw Failure(CUDA_ERROR_INVALID_VALUE,
                    describeRange(address, bytes) + " are not all mapped device memory of one allocation");
    }
    covered = region->address + region->bytes - address;
    regions.push_back(std::move(region));
  }
  return regions;
}

std::vector<Memory::RegionRef> Memory::wholeMappings(std::uint64_t address, std::uint64_t bytes) const {
  std::vector<RegionRef> regions = covering(address, bytes);
  require(!regions.empty() && regions.front()->kind == Region::Kind::mapping &&
              regions.front()->address == address &&
              regions.back()->address + regions.back()->bytes == address + bytes,
          "the range is not made of whole mappings");
  return regions;
}

Lease Memory::lease(const RegionRef& region) {
  ++region->leases;
  return {region.get(), [this, owner = region](const Region*) mutable {
            const Lock lock(mutex_);
            if (--owner->leases == 0) leaseEnded_.notify_all();
            owner = nullptr;  // under the lock, so that the memory is free when its removal returns
          }};
}

Lease Memory::find(std::uint64_t address) {
  const Lock lock(mutex_);
  const RegionRef region = firstWithin(address, 1);
  return region ? lease(region) : nullptr;
}

std::vector<Lease> Memory::findAll(std::uint64_t address, std::uint64_t bytes) {
  std::vector<Lease> leases;
  const Lock lock(mutex_);
  for (const RegionRef& region : covering(address, bytes)) leases.push_back(lease(region));
  return leases;
}

Lease Memory::findHost(const void* start, std::uint64_t bytes) {
  const Lock lock(mutex_);
  const RegionRef region = firstOnHostWithin(start, bytes);
  if (!region) return nullptr;
  const auto address = reinterpret_cast<std::uint64_t>(start);
  if (!region->holds(region->kind == Region::Kind::pinned ? address : seenFromDevice(start), bytes)) {
    throw Failure(
        CUDA_ERROR_INVALID_VALUE,
        describeRange(address, bytes) + " lie partly outside the one registration of " + describe(*region));
  }
  return lease(region);
}

}  // namespace adsm::vgpu::device
