#include "libadsm/runtime/start.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "libadsm/partition/cost.hpp"
#include "libadsm/runtime/failure.hpp"
#include "libadsm/runtime/foreign.hpp"
#include "libadsm/runtime/local_rank.hpp"
#include "libadsm/runtime/plug_in.hpp"
#include "os/library.hpp"
#include "os/signals.hpp"
#include "protocols/protocols.hpp"

namespace adsm::runtime {
namespace {

std::string virtualLibrary() {
  const std::filesystem::path folder =
      os::fileHolding(reinterpret_cast<const void*>(&virtualLibrary)).parent_path();
  const std::filesystem::path built = folder / "vgpu/device/libadsm-vgpu.so";
  return exists(built) ? built : folder / "adsm/libadsm-vgpu.so";
}

std::unique_ptr<driver::Driver> openVirtual(const Settings& settings, std::size_t devices) {
  const adsmVirtualMachine machine{.devices = static_cast<std::uint32_t>(devices),
                                   .peerAccess = settings.virtualPeerAccess,
                                   .memoryBytes = settings.virtualMemory,
                                   .checking = settings.virtualCheckSeed.has_value(),
                                   .seed = settings.virtualCheckSeed.value_or(0)};
  return driver::Driver::openVirtual(virtualLibrary(), machine);
}

std::vector<std::string> pciAddresses(const driver::Driver& driver) {
  int present = 0;
  driver.check(driver.DeviceGetCount(&present), "count the GPUs");
  std::vector<std::string> addresses;
  for (int ordinal = 0; ordinal < present; ++ordinal) {
    CUdevice device = 0;
    adsmDeviceInfo info{};
    driver.check(driver.DeviceGet(&device, ordinal), "find a GPU");
    driver.check(driver.DeviceGetPCIBusId(info.pciBusId, sizeof info.pciBusId, device), "find a GPU");
    addresses.emplace_back(info.pciBusId);
  }
  return addresses;
}

std::unique_ptr<transfer::Machine> openMachine(const Settings& settings) {
  using Kind = DeviceChoice::Kind;
  std::vector<int> ordinals = settings.devices.ordinals;
  std::unique_ptr<driver::Driver> driver;
  std::string absence;
  if (settings.devices.kind == Kind::virtualGpus) {
    driver = openVirtual(settings, ordinals.size());
  } else if (!settings.model.empty()) {
    driver = openVirtual(settings, 2);
  } else if (driver = driver::Driver::openNvidia(absence);
             driver && settings.devices.kind == Kind::automatic) {
    ordinals = chooseGpus(pciAddresses(*driver));
  } else if (!driver && settings.devices.kind == Kind::cuda) {
    throw Error(adsmErrorDriver,
                fmt::format("ADSM_DEVICES asks for real GPUs, but there is {}; virtual:2 runs "
                            "without them",
                            absence));
  } else if (!driver) {
    os::say(fmt::format("{} found; running on 2 virtual GPUs (ADSM_DEVICES chooses)", absence).c_str());
    driver = openVirtual(settings, 2);
  }
  return std::make_unique<transfer::Machine>(std::move(driver), std::move(ordinals));
}

std::uint64_t spreadFrom(const Settings& settings) {
  if (settings.split == partition::SplitMode::never || !settings.footprints) return UINT64_MAX;
  return settings.split == partition::SplitMode::always ? 0 : partition::likelySplitBytes;
}

}  // namespace

const adsmProtocol& chooseProtocol(const std::string& nameOrPath) {
  using namespace protocols;
  for (const adsmProtocol* builtIn : {&adaptive, &rolling, &lazy, &batch}) {
    if (nameOrPath == builtIn->name) return *builtIn;
  }
  return loadPlugIn(nameOrPath);
}

void startModel(const Settings& settings) {
  if (settings.model.empty()) return;
  if (settings.devices.kind == DeviceChoice::Kind::cuda) {
    throw Error(adsmErrorInvalidSetting,
                "ADSM_MODEL times virtual GPUs, and ADSM_DEVICES asks for real ones; use virtual:N");
  }
  driver::Driver::startModel(virtualLibrary(), settings.model);
}

void startDevices(Context& context) {
  context.machine = openMachine(context.settings);
  transfer::Machine& machine = *context.machine;
  void* report = nullptr;
  machine.check(machine[0].use().MemHostAlloc(&report, sizeof(partition::MissReport),
                                              CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP),
                "allocate pinned memory");
  context.missReport = new (report) partition::MissReport;
  machine.explainFailure = [&context](const Error& error) { return explainFailure(context, error); };
  context.coherence.attach(machine, spreadFrom(context.settings), context.counters);
  context.counters.deviceCount = machine.size();
  if (trace::timeline != nullptr) {
    machine.timers.emplace(machine);
    // Only now, so that it comes before the driver's own handlers.
    std::atexit([] {
      if (startedContext() != nullptr) Session(Session::Needs::memory).machine().timers->finish();
    });
  }
  context.streams = std::make_unique<Streams>(machine);
  context.mayHaveForeignWork = hasClosedLibrary();
}

}  // namespace adsm::runtime
