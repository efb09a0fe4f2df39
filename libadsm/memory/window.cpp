#include "libadsm/memory/window.hpp"

#include <algorithm>
#include <set>

namespace adsm::memory {

Window::Window(transfer::Machine& machine, int device, Range arena, Counters& counters)
    : device_(machine[device]), arena_(arena), counters_(counters) {
  properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties_.location = {CU_MEM_LOCATION_TYPE_DEVICE, {device_.handle()}};
  std::set<CUdevice> users;
  for (const transfer::Device& other : machine) {
    if (other.reaches(device_)) users.insert(other.handle());
  }
  for (const CUdevice user : users) {
    grants_.push_back({{CU_MEM_LOCATION_TYPE_DEVICE, {user}}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
  }

  const driver::Driver& driver = device_.use();
  device_.check(
      driver.MemGetAllocationGranularity(&chunkBytes_, &properties_, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
      "ask for the size of a device's pages");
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

std::uint64_t Window::map(const RangeSet& chunks) {
  std::uint64_t lacking = 0;
  ++clock_;
  for (const Range range : chunks) {
    for (const Range hole : lastUse_.where(range, [](std::uint64_t time) { return time == 0; })) {
      lacking += lacking == 0 ? back(hole) : hole.size();
    }
    lastUse_.update(range, [this](std::uint64_t time) { return time == 0 ? 0 : clock_; });
  }
  return lacking;
}

std::uint64_t Window::back(Range chunks) {
  const driver::Driver& driver = device_.use();
  Range done{chunks.begin, chunks.begin};
  CUresult result = CUDA_SUCCESS;
  while (done.end < chunks.end && result == CUDA_SUCCESS) {
    CUmemGenericAllocationHandle memory = 0;
    result = driver.MemCreate(&memory, chunkBytes_, &properties_, 0);
    if (result != CUDA_SUCCESS) break;
    result = driver.MemMap(done.end + offset_, chunkBytes_, 0, memory, 0);
    driver.MemRelease(memory);  // the mapping keeps it
    if (result == CUDA_SUCCESS) done.end += chunkBytes_;
  }
  if (!done.empty()) {
    lastUse_.assign(done, clock_);
    mappedBytes_ += done.size();
    std::uint64_t& peak = counters_.devices[device_.index()].peakBytes;
    peak = std::max(peak, mappedBytes_);
    const CUresult granted =
        driver.MemSetAccess(done.begin + offset_, done.size(), grants_.data(), grants_.size());
    if (granted != CUDA_SUCCESS) {
      unmap(done);
      done.end = done.begin;
      result = granted;
    }
  }
  if (result != CUDA_ERROR_OUT_OF_MEMORY) device_.check(result, "map device memory");
  return chunks.size() - done.size();
}

void Window::unmap(Range chunks) {
  for (const Range run : mapped(chunks)) {
    const driver::Driver& driver = device_.use();
    for (std::uint64_t chunk = run.begin; chunk < run.end; chunk += chunkBytes_) {
      device_.check(driver.MemUnmap(chunk + offset_, chunkBytes_), "unmap device memory");
      lastUse_.assign({chunk, chunk + chunkBytes_}, 0);
      mappedBytes_ -= chunkBytes_;
      ++unmappings_;
    }
  }
}

RangeSet Window::mapped(Range range) const {
  return lastUse_.where(range, [](std::uint64_t time) { return time != 0; });
}

RangeSet Window::leastUsed(const RangeSet& keep, std::uint64_t bytes) const {
  std::vector<std::pair<std::uint64_t, Range>> candidates;
  for (const Range run : mapped(covered_) - keep) {
    lastUse_.forEach(run, [&](Range piece, std::uint64_t time) { candidates.emplace_back(time, piece); });
  }
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const auto& left, const auto& right) { return left.first < right.first; });
  std::vector<Range> chosen;
  for (const auto& [time, piece] : candidates) {
    if (bytes == 0) break;
    chosen.push_back(piece & Range{piece.begin, piece.begin + bytes});
    bytes -= chosen.back().size();
  }
  return RangeSet::unionOf(std::move(chosen));
}

}  // namespace adsm::memory
