// Carries out the merges of a plan, on the devices. Used under the runtime's lock.
#pragma once

#include "libadsm/partition/plan.hpp"
#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {

class Merger {
 public:
  // Loads what it will need, so it comes before anything is queued.
  Merger(Context& context, const partition::LaunchPlan& plan, Stream& stream);

  // Between Coherence::prepare and the parts, for whose claims `conflicts` are: keeps the twins, and clears
  // the copies that atomics will go to.
  void begin(std::span<const transfer::FenceSet> conflicts);
  // Once the parts are committed.
  void finish(const transfer::FenceSet& parts);

 private:
  using Merge = partition::LaunchPlan::Merge;
  transfer::Queue& queueOf(int device) const;
  void run(CUfunction kernel, int device, const Merge& merge, CUdeviceptr other, CUdeviceptr twin) const;

  Context& context_;
  const partition::LaunchPlan& plan_;
  Stream& stream_;
  std::vector<CUdeviceptr> twins_;  // of each merge
  std::array<CUdeviceptr, ADSM_MAX_DEVICES> freeScratch_{};
};

}  // namespace adsm::runtime
