// ADSM_VERIFY: runs each launch twice from the same memory, as planned and on one device with no footprints,
// and reports the first byte that differs. The program sees only the planned run.
#pragma once

#include <optional>

#include "libadsm/runtime/inspection.hpp"

namespace adsm::runtime {

// Lives through one launch, under the runtime's lock. Without the setting it does nothing.
class Verification {
 public:
  using Image = std::map<std::uint64_t, std::vector<std::byte>>;  // ranges of memory, by their addresses

  // Makes the run on one device, and undoes it.
  Verification(Context& context, Kernel& kernel, const Launch& request, std::span<std::byte> arguments,
               Stream& stream);
  // Once the planned run has been queued.
  void compare(const PreparedLaunch& prepared);

 private:
  void report(std::uint64_t address, std::byte actual, std::byte expected, const char* excuse) const;

  Context& context_;
  Kernel& kernel_;
  std::optional<Inspection> launch_;
  std::optional<Image> expected_;
};

}  // namespace adsm::runtime
