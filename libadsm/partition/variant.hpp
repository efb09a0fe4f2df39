// Which rewriting of a kernel a plan runs.
#pragma once

#include <vector>

#include "libadsm/partition/kernel_form.hpp"
#include "libadsm/partition/rewrite.hpp"

namespace adsm::partition {

struct Variant {
  bool byIteration = false;  // if so, the sites are those of KernelForm::byIteration
  std::vector<RangeCheck> checks;
  std::vector<Detour> detours;
  unsigned mostRegisters = 0;  // of a thread; 0: no limit

  // What is added to a kernel may take registers, and must leave room for a thread block of this size.
  void leaveRoomFor(std::uint64_t threads);
  bool operator==(const Variant&) const = default;
};

RewrittenKernel rewrite(const KernelForm& original, const Variant& variant);

}  // namespace adsm::partition
