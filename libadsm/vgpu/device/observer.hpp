#pragma once

#include <adsm/virtual.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "libadsm/vgpu/device/memory.hpp"
#include "libadsm/vgpu/engine/engine.hpp"

namespace adsm::vgpu::device {

// Holds the accesses of one launch to its device's grants, counts those that are remote, and records them.
class LaunchObserver final : public AccessObserver {
 public:
  // `sequence` is at least Scheduler::nextSequence at the time of the launch.
  LaunchObserver(unsigned device, std::uint64_t sequence);

  bool allow(const MemoryAccess& access) override;
  std::optional<Failure> refusal();  // the first

 private:
  const Region* regionAt(std::uint64_t address);
  bool refuse(const MemoryAccess& access, const std::string& reason,
              CUresult code = CUDA_ERROR_ILLEGAL_ADDRESS);

  const unsigned device_;
  const std::uint64_t sequence_, identity_;
  const bool checking_;
  std::mutex mutex_;
  std::map<std::uint64_t, Lease> touched_;  // by last address
  std::optional<Failure> refusal_;
};

std::uint64_t remoteBytes();
void setRecorder(adsmVirtualRecorder recorder, void* user);

}  // namespace adsm::vgpu::device
