// Everything that cuInit creates.
#pragma once

#include <adsm/virtual.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "libadsm/vgpu/device/context.hpp"
#include "libadsm/vgpu/device/memory.hpp"
#include "libadsm/vgpu/device/scheduler.hpp"
#include "libadsm/vgpu/device/timing.hpp"

namespace adsm::vgpu::device {

class Machine {
 public:
  explicit Machine(const adsmVirtualMachine& configuration);

  bool checking() const { return configuration.checking != 0; }
  unsigned multiprocessors() const;
  void drain(Context& context);                // waits for all its work
  unsigned ordinal(CUdevice device) const;     // throws if there is no such device
  Context& contextOf(CUcontext handle) const;  // likewise

  const adsmVirtualMachine configuration;
  std::vector<std::unique_ptr<Context>> contexts;  // by device
  Memory memory;
  Scheduler scheduler;
  const std::unique_ptr<Timing> timing;  // null without a model
};

// With a model, moves this thread's clock on by so many times one of the profile's microseconds.
void charge(double model::Profile::* microseconds, double times = 1);
void chargeForPinning(std::uint64_t bytes);

void configure(const adsmVirtualMachine& configuration);  // without effect after cuInit
void startModel(const std::string& profile);              // throws after cuInit
// Throws before cuInit and in a forked child. It is never destroyed, so that the process may exit with work
// in flight.
Machine& machine();

// These throw if there is none, and throw its sticky error if it has one.
Context& currentContext();
StreamRef streamOf(CUstream handle);
// For work that is submitted: checking mode also asks for a current context, as cuda.h allows a driver to.
StreamRef streamForWork(CUstream handle);

// NVIDIA's driver waits for queued kernels before it frees. It does not promise to, so checking mode does
// not.
void drainBeforeFreeing(std::uint64_t address);

// A table that outlives static destructors, like the machine.
template <typename Table, typename... Arguments>
Table& immortal(Arguments... arguments) {
  machine();
  static auto* table = new Table(arguments...);
  return *table;
}

}  // namespace adsm::vgpu::device
