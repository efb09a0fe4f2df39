#include "libadsm/vgpu/model/host_clock.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "os/process.hpp"

namespace adsm::vgpu::model {

std::atomic<const Profile*> theProfile = nullptr;

namespace host_clock {
namespace {

struct Thread {
  std::uint64_t time = 0;
  std::uint64_t processorTime =
      0;  // when the program's own work last began; 0 if that is not known or is over
  bool programRuns = true;
  bool inLane = false, isFree = false;
  bool hasStarted = false;
};

// Read in a signal handler, where the lazy allocation of a loaded library's variable would not be safe.
[[gnu::tls_model("initial-exec")]] thread_local Thread own;

std::atomic<std::uint64_t> shared = 0;
std::atomic<std::uint64_t> costOfReading =
    0;  // the processor's time, which is the model's and not the program's

std::uint64_t programsWork() {
  const double scale = theProfile.load()->cpuScale;
  if (own.processorTime == 0 || scale == 0) return 0;
  const std::uint64_t spent = std::max(os::threadProcessorTime(), own.processorTime) - own.processorTime;
  return std::llround(scale * static_cast<double>(spent));
}

void startThread() {
  if (!std::exchange(own.hasStarted, true)) own.time = shared;
}

void moveTo(std::uint64_t time) {
  own.hasStarted = true;
  own.time = std::max(own.time, time);
  if (own.inLane) return;
  for (std::uint64_t seen = shared; seen < own.time && !shared.compare_exchange_weak(seen, own.time);) {
  }
}

int setProgramRuns(int runs) {
  startThread();
  own.time += programsWork();
  own.processorTime =
      runs != 0 && theProfile.load()->cpuScale != 0 ? os::threadProcessorTime() + costOfReading : 0;
  return std::exchange(own.programRuns, runs != 0) ? 1 : 0;
}

int setFree(int isFree) {
  return std::exchange(own.isFree, isFree != 0) ? 1 : 0;
}

void charge(adsmVirtualCost what, std::uint64_t amount) {
  const Profile& profile = *theProfile;
  const auto count = static_cast<double>(amount);
  switch (what) {
    case adsmVirtualCalled: return spend(count * profile.runtimeCallUs * nsPerUs);
    case adsmVirtualFaulted: return spend(count * profile.faultUs * nsPerUs);
    case adsmVirtualProtected: return spend(profile.protectCallUs * nsPerUs + count * profile.protectPageNs);
    case adsmVirtualStaged: return spend(count / profile.stagingBytesPerNs);
    case adsmVirtualWoken: return spend(own.inLane ? count * profile.wakeUs * nsPerUs : 0);
  }
}

void beginLane(std::uint64_t time) {
  own.inLane = theProfile.load()->parallelCalls != 0;
  if (own.inLane) own.time = time;
}

void resume(std::uint64_t time) {
  own.inLane = false;
  moveTo(time);
}

}  // namespace

const adsmVirtualClock& interface() {
  static constexpr adsmVirtualClock functions = {now, setProgramRuns, setFree, charge, beginLane, resume};
  std::uint64_t least = UINT64_MAX;
  for (int attempt = 0; attempt < 16; ++attempt) {
    const std::uint64_t before = os::threadProcessorTime();
    least = std::min(least, os::threadProcessorTime() - before);
  }
  costOfReading = least;
  return functions;
}

Emulating::Emulating() : interrupts_(own.processorTime != 0) {
  if (interrupts_) setProgramRuns(0);
}

Emulating::~Emulating() {
  if (interrupts_) setProgramRuns(1);
}

std::uint64_t now() {
  startThread();
  return own.time + programsWork();
}

std::uint64_t latest() {
  return shared;
}

void spend(double nanoseconds) {
  if (own.isFree) nanoseconds = 0;
  moveTo(std::max(own.time, own.inLane ? 0 : shared.load()) + std::llround(nanoseconds));
}

void waitUntil(double time) {
  moveTo(static_cast<std::uint64_t>(std::ceil(time)));
}

}  // namespace host_clock
}  // namespace adsm::vgpu::model
