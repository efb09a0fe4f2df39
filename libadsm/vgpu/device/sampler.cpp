#include "libadsm/vgpu/device/sampler.hpp"

#include <bit>

#include "libadsm/vgpu/device/handles.hpp"
#include "libadsm/vgpu/device/machine.hpp"

namespace adsm::vgpu::device {
namespace {

constexpr std::uint64_t sectorBytes = 32, sectorsPerGroup = 64, groupBytes = sectorBytes * sectorsPerGroup;

}  // namespace

Sample Sampler::middleOf(ptx::Dim3 grid, std::uint64_t mostBlocks) {
  Sample sample;
  for (bool grew = true; grew;) {
    grew = false;
    for (int axis = 0; axis < 3; ++axis) {
      ptx::Dim3 wider = sample.extent;
      wider[axis] = std::min(2 * wider[axis], grid[axis]);
      if (wider == sample.extent || wider.volume() > mostBlocks) continue;
      sample.extent = wider;
      grew = true;
    }
  }
  for (int axis = 0; axis < 3; ++axis) sample.first[axis] = (grid[axis] - sample.extent[axis]) / 2;
  return sample;
}

Sampler::Sampler(const Sample& sample, AccessObserver* next)
    : sample_(sample), next_(next), identity_(newHandleValue()) {}

bool Sampler::allow(const MemoryAccess& access) {
  if (next_ != nullptr && !next_->allow(access)) return false;
  if (!sample_.holds(access.threadBlock)) return true;
  Sectors& sectors = sectorsOf(access.address / groupBytes);
  const auto mark = [bit = std::uint64_t{1} << access.address / sectorBytes % sectorsPerGroup](auto& bits) {
    if ((bits.load(std::memory_order_relaxed) & bit) == 0) bits |= bit;
  };
  if (access.kind != MemoryAccess::Kind::write) mark(sectors.read);
  if (access.kind != MemoryAccess::Kind::read) mark(sectors.written);
  return true;
}

Sampler::Sectors& Sampler::sectorsOf(std::uint64_t group) {
  // So that most accesses take no lock.
  struct Recent {
    std::uint64_t sampler = 0, group = 0;
    Sectors* sectors = nullptr;
  };
  constexpr int slotBits = 8;
  thread_local std::vector<Recent> recent(1 << slotBits);
  Recent& slot = recent[group * 0x9e3779b97f4a7c15 >> (64 - slotBits)];
  if (slot.sampler != identity_ || slot.group != group) {
    const std::lock_guard lock(mutex_);
    slot = {identity_, group, &groups_[group]};
  }
  return *slot.sectors;
}

model::KernelWork Sampler::workOf(const Launch& launch, unsigned device) const {
  const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
  const double blocks = real(launch.grid.volume());
  const double scale = sample_.alone ? blocks / real(sample_.extent.volume()) : 1;
  const Counts& counts = *launch.counts;
  model::KernelWork work = {.threadBlocks = blocks,
                            .threadsPerBlock = real(roundUp(launch.block.volume(), properties::warpThreads)),
                            .operations = scale * real(counts.operations),
                            .doubleOperations = scale * real(counts.doubleOperations),
                            .operationsOfLongestBlock = real(counts.operationsOfLongestBlock)};
  if (counts.bytesOfSample == 0) {
    work.bytesRead[device] = real(counts.bytes);
    return work;
  }
  // In whole numbers, whose sum does not depend on the order.
  std::array<std::uint64_t, model::host + 1> read{}, written{};
  Lease region;
  for (const auto& [group, sectors] : groups_) {
    const std::uint64_t address =
        group * groupBytes + sectorBytes * std::countr_zero(sectors.read | sectors.written);
    if (!region || !region->holds(address, 1)) region = machine().memory.find(address);
    const unsigned place = region ? region->owner().value_or(model::host) : device;
    read[place] += std::popcount(sectors.read.load());
    written[place] += std::popcount(sectors.written.load());
  }
  const double bytesPerSector = sectorBytes * scale * real(counts.bytes) / real(counts.bytesOfSample);
  for (unsigned place = 0; place <= model::host; ++place) {
    work.bytesRead[place] = bytesPerSector * real(read[place]);
    work.bytesWritten[place] = bytesPerSector * real(written[place]);
  }
  return work;
}

}  // namespace adsm::vgpu::device
