// Finds how many bytes a kernel moves past the caches, and where they live, from a sample of its thread
// blocks. The caches are taken to hold all that the sample touches, in sectors of 32 bytes.
#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "libadsm/vgpu/engine/engine.hpp"
#include "libadsm/vgpu/model/topology.hpp"

namespace adsm::vgpu::device {

class Sampler final : public AccessObserver {
 public:
  // A box at the middle of the grid, so that neighbours share what they would on a GPU.
  static Sample middleOf(ptx::Dim3 grid, std::uint64_t mostBlocks);

  // `next`, unless null, decides on every access.
  Sampler(const Sample& sample, AccessObserver* next);

  bool allow(const MemoryAccess& access) override;
  // Of the whole grid, which ran on `device`.
  model::KernelWork workOf(const Launch& launch, unsigned device) const;

 private:
  struct Sectors {
    std::atomic<std::uint64_t> read = 0, written = 0;  // a bit for each
  };
  Sectors& sectorsOf(std::uint64_t group);

  const Sample& sample_;
  AccessObserver* const next_;
  const std::uint64_t identity_;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Sectors> groups_;
};

}  // namespace adsm::vgpu::device
