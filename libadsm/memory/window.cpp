#include "libadsm/memory/window.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

namespace adsm::memory {

Window::Window(transfer::Machine& machine, int device, Range arena, Counters& counters)
    : device_(machine[device]), arena_(arena), counters_(counters) {
  properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties_.location = {CU_MEM_LOCATION_TYPE_DEVICE, device_.handle()};
  std::set<CUdevice> users;
  for (const transfer::Device& other : machine) {
    if (other.reaches(device_)) users.insert(other.handle());
  }
  for (const CUdevice user : users) {
    grants_.push_back({{CU_MEM_LOCATION_TYPE_DEVICE, user}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
  }

  const driver::Driver& driver = device_.use();
  device_.check(
      driver.MemGetAllocationGranularity(&chunkBytes_, &properties_, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
      "ask for the size of a device's pages");
  constexpr std::uint64_t mostPerExtent = 64 << 20, fewestExtents = 256;
  largestExtent_ = roundUp(std::min(mostPerExtent, device_.info().memoryBytes / fewestExtents), chunkBytes_);
  covered_ = Range{arena.begin, scratch() + arena.size() / 8}.roundedOut(chunkBytes_);
  CUdeviceptr base = 0;
  device_.check(driver.MemAddressReserve(&base, covered_.size(), chunkBytes_, 0, 0),
                "reserve a device's addresses for shared memory (is ulimit -v set?)");
  offset_ = base - covered_.begin;
}

RangeSet Window::chunksOf(const RangeSet& ranges) const {
  RangeSet chunks;
  for (const Range range : ranges) chunks.append((range & arena_).roundedOut(chunkBytes_));
  return chunks;
}

RangeSet Window::unmapped(const RangeSet& chunks) const {
  RangeSet holes;
  for (const Range range : chunks) {
    for (const Range hole : mapped_.where(range, std::logical_not{})) holes.append(hole);
  }
  return holes;
}

RangeSet Window::extentsOf(const RangeSet& chunks) const {
  RangeSet found;
  for (const Range range : chunks) {
    for (auto next = extents_.upper_bound(range.begin);
         next != extents_.end() && next->second.begin < range.end; ++next) {
      found.append(next->second);
    }
  }
  return found;
}

void Window::noteUse(const RangeSet& chunks) {
  if (spare_.overlaps(chunks)) spare_ = spare_ - extentsOf(chunks);
  history_.noteUse(chunks, unmapped(chunks));
}

std::uint64_t Window::map(const RangeSet& chunks, Reserve reserve) {
  const RangeSet holes = unmapped(chunks);
  std::uint64_t lacking = holes.bytes(), step = largestExtent_;
  dropSpare(lacking);
  for (Range rest : holes) {
    while (!rest.empty()) {
      const Range extent = rest & Range{rest.begin, rest.begin + step};
      if (addExtent(extent, reserve)) {
        rest.begin = extent.end;
        lacking -= extent.size();
      } else {
        step = roundDown(extent.size() / 2, chunkBytes_);
        if (step == 0) return lacking;
      }
    }
  }
  return 0;
}

bool Window::mapIfRoom(const RangeSet& chunks) {
  if (mappedBytes_ - spare_.bytes() + unmapped(chunks).bytes() > device_.info().memoryBytes) return false;
  noteUse(chunks);
  return map(chunks) == 0;
}

bool Window::addExtent(Range extent, Reserve reserve) {
  const driver::Driver& driver = device_.use();
  const std::uint64_t memory = device_.info().memoryBytes;
  if (reserve == Reserve::keep && mappedBytes_ + extent.size() > memory / 2) {
    std::size_t free = 0, total = 0;
    device_.check(driver.MemGetInfo(&free, &total), "ask for a device's free memory");
    if (free < extent.size() + memory / 128) return false;
  }
  const CUdeviceptr address = extent.begin + offset_;
  CUmemGenericAllocationHandle handle = 0;
  CUresult result = driver.MemCreate(&handle, extent.size(), &properties_, 0);
  if (result == CUDA_SUCCESS) {
    result = driver.MemMap(address, extent.size(), 0, handle, 0);
    driver.MemRelease(handle);  // the mapping keeps it
  }
  if (result == CUDA_SUCCESS) {
    result = driver.MemSetAccess(address, extent.size(), grants_.data(), grants_.size());
    if (result != CUDA_SUCCESS) driver.MemUnmap(address, extent.size());
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return false;
  device_.check(result, "map device memory");

  extents_.emplace(extent.end, extent);
  mapped_.assign(extent, true);
  mappedBytes_ += extent.size();
  std::uint64_t& peak = counters_.devices[device_.index()].peakBytes;
  peak = std::max(peak, mappedBytes_);
  return true;
}

void Window::release(Range chunks) {
  if (chunks.empty()) return;
  history_.forget(chunks);
  const RangeSet released(chunks);
  spare_ = spare_ | (extentsOf(released) - straddling(released, {}));
  const std::uint64_t most = device_.info().memoryBytes / 8;
  if (spare_.bytes() > most) dropSpare(spare_.bytes() - most);
}

// Spare chunks go before any new one comes, so they never raise the peak.
void Window::dropSpare(std::uint64_t bytes) {
  if (bytes != 0 && !spare_.empty()) unmap(extentsOf(history_.victims(spare_, bytes)));
}

RangeSet Window::victims(const RangeSet& keep, std::uint64_t bytes, std::uint64_t ticksAhead) const {
  const RangeSet candidates = mapped_.where(covered_, std::identity{}) - extentsOf(keep);
  return extentsOf(history_.victims(candidates, bytes, ticksAhead));
}

RangeSet Window::straddling(const RangeSet& chunks, const RangeSet& keep) const {
  return extentsOf(extentsOf(chunks) - chunks) - extentsOf(keep);
}

void Window::unmap(const RangeSet& extents) {
  for (const Range run : extents) {
    for (auto next = extents_.upper_bound(run.begin); next != extents_.end() && next->first <= run.end;) {
      const Range extent = next->second;
      device_.check(device_.use().MemUnmap(extent.begin + offset_, extent.size()), "unmap device memory");
      next = extents_.erase(next);
      mapped_.assign(extent, false);
      mappedBytes_ -= extent.size();
      spare_ = spare_ - RangeSet(extent);
      ++unmappings_;
    }
  }
}

}  // namespace adsm::memory
