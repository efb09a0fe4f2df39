// One launch in the program's terms, for the reports of `adsm explain` and `adsm run --verify`.
// Used under the runtime's lock.
#pragma once

#include <span>
#include <string>

#include "libadsm/runtime/kernel.hpp"

namespace adsm::runtime {

class Inspection {
 public:
  Inspection(Context& context, Kernel& kernel, const Launch& request, std::span<const std::byte> arguments);

  const std::vector<analysis::Access>& accesses() const { return footprint_.accesses; }  // of the whole grid
  RangeSet bytesOf(const analysis::Access& access) const;  // outside the arena too
  const ptx::Instruction& instructionAt(ptx::Site site) const;

  std::string title() const;                     // "scale<<<(4, 2), 256>>>"
  std::string nameOf(Range allocation) const;    // "argument 2's array"
  std::string positionOf(ptx::Site site) const;  // "st.global.f32 at heat.cu:17"

 private:
  Context& context_;
  Kernel& kernel_;
  const Launch& request_;
  std::span<const std::byte> arguments_;
  analysis::Footprint footprint_;
};

}  // namespace adsm::runtime
