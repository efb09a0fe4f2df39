// ADSM_EXPLAIN: tells of each kernel's footprints and split as it is launched, and sums up at exit.
#pragma once

#include "libadsm/runtime/kernel.hpp"

namespace adsm::runtime {

// Lives through one launch, under the runtime's lock. Without the setting it does nothing.
class Explainer {
 public:
  explicit Explainer(Context& context) : context_(context) {
    if (!context.settings.explainFile.empty()) before_ = context.counters;
  }
  // Once the launch has been queued.
  void tell(Kernel& kernel, const Launch& request, std::span<const std::byte> arguments,
            const PreparedLaunch& prepared) const;

 private:
  Context& context_;
  std::optional<Counters> before_;
};

}  // namespace adsm::runtime
