#include "libadsm/runtime/failure.hpp"

#include <fmt/format.h>

#include "libadsm/runtime/foreign.hpp"
#include "libadsm/runtime/kernel.hpp"

namespace adsm::runtime {

Error explainFailure(const Context& context, const Error& error) {
  const std::vector<const Kernel*>& suspects = context.unfinishedKernels;
  const partition::MissReport miss = *context.missReport;
  const auto missed = std::find_if(suspects.begin(), suspects.end(),
                                   [&](const Kernel* kernel) { return addressOf(kernel) == miss.tag; });
  if (missed != suspects.end()) {
    return {
        adsmErrorIllegalAddress,
        fmt::format(
            "kernel {} made an illegal memory access: an index took it to address {:#x}, outside the "
            "allocation that its pointer belongs to. If it is meant to reach another allocation that way, "
            "set ADSM_FOOTPRINTS=off",
            readableName((*missed)->name()), miss.address),
        CUDA_ERROR_ILLEGAL_ADDRESS};
  }

  constexpr std::size_t mostNamed = 8;
  std::vector<std::string> names;
  for (auto kernel = suspects.rbegin(); kernel != suspects.rend() && names.size() < mostNamed; ++kernel) {
    const bool stray = error.code() == adsmErrorIllegalAddress && !(*kernel)->strayPointer.empty();
    names.push_back(readableName((*kernel)->name()) +
                    (stray ? fmt::format(" ({})", (*kernel)->strayPointer) : ""));
  }
  std::string message = error.what();
  if (!names.empty()) message += fmt::format(". Launched since the last sync: {}", fmt::join(names, ", "));
  if (error.code() == adsmErrorIllegalAddress) message += foreignCodeAdvice(context);
  return {error.code(), message, error.driverResult()};
}

}  // namespace adsm::runtime
