#include <fmt/format.h>

#include <cstddef>
#include <cstring>

#include "libadsm/api/boundary.hpp"
#include "libadsm/runtime/local_rank.hpp"
#include "libadsm/runtime/runtime.hpp"

using adsm::Error;
using adsm::api::guarded;
namespace runtime = adsm::runtime;

adsmError_t adsmConfigure(const char* name, const char* value) {
  return guarded([&] { runtime::configure(ADSM_REQUIRED(name), ADSM_REQUIRED(value)); });
}

adsmError_t adsmShareDevices(int rank, int ranks, const int* processIds) {
  return guarded([&] {
    if (rank < 0 || rank >= ranks) {
      throw Error(adsmErrorInvalidValue,
                  fmt::format("there is no rank {} among {}, numbered from 0", rank, ranks));
    }
    runtime::setLocalProcesses(rank, {ADSM_REQUIRED(processIds), processIds + ranks});
  });
}

adsmError_t adsmGetDeviceCount(int* count) {
  return guarded([&] { *ADSM_REQUIRED(count) = static_cast<int>(runtime::devices().size()); });
}

adsmError_t adsmGetDeviceInfo(adsmDeviceInfo* info, int device) {
  return guarded([&] {
    const std::vector<adsmDeviceInfo> devices = runtime::devices();
    if (device < 0 || device >= std::ssize(devices)) {
      throw Error(adsmErrorInvalidValue, fmt::format("there is no device {}; there are {}, numbered from 0",
                                                     device, devices.size()));
    }
    *ADSM_REQUIRED(info) = devices[device];
  });
}

adsmError_t adsmGetStats(adsmStats* stats) {
  return guarded([&] {
    // The struct only grows, so a program gets as much of it as its header had.
    const std::size_t size = ADSM_REQUIRED(stats)->size;
    if (size < offsetof(adsmStats, hostToDeviceCopies) || size > sizeof *stats) {
      throw Error(adsmErrorInvalidValue,
                  "set the `size` of an adsmStats to sizeof(adsmStats) before asking for it");
    }
    adsmStats all = runtime::stats();
    all.size = size;
    std::memcpy(stats, &all, size);
  });
}

adsmError_t adsmPhaseBegin(const char* name) {
  return guarded([&] { runtime::changePhase(std::string(ADSM_REQUIRED(name))); });
}

adsmError_t adsmPhaseEnd() {
  return guarded([] { runtime::changePhase(std::nullopt); });
}
