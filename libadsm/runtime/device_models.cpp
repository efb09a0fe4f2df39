#include "libadsm/runtime/device_models.hpp"

#include <cctype>
#include <cmath>

#include "os/machine.hpp"

namespace adsm::runtime {
namespace {

using partition::DeviceModel;

// A kernel may be bound by either.
double speedOf(const transfer::Device& device) {
  const auto product = [&](CUdevice_attribute first, CUdevice_attribute second) {
    return std::max(1.0, static_cast<double>(device.attribute(first)) * device.attribute(second));
  };
  return std::sqrt(
      product(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) *
      product(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE));
}

// Two transfers to a cycle.
double bytesPerSecondOf(const transfer::Device& device) {
  const double rate = 2e3 * device.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                      device.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  return rate > 0 ? rate : DeviceModel{}.fullBytesPerSecond;
}

// PCIe carries no atomics between GPUs, and NVLink does.
std::uint32_t linkedTo(const transfer::Device& device) {
  std::uint32_t linked = 0;
  for (const transfer::Device& other : device.machine()) {
    int atomics = 0;
    if (other.handle() != device.handle() && device.reaches(other))
      device.use().DeviceGetP2PAttribute(&atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
                                         device.handle(), other.handle());
    if (atomics != 0) linked |= 1U << other.index();
  }
  return linked;
}

// What is free on its card or ours already, shared among the logical devices there.
std::uint64_t memoryOf(Context& context, const transfer::Device& device) {
  std::size_t bytes = 0, total = 0, sharers = 0;
  device.check(device.use().MemGetInfo(&bytes, &total), "ask for a device's free memory");
  for (const transfer::Device& other : *context.machine) {
    if (other.handle() != device.handle()) continue;
    bytes += context.coherence.window(other.index()).mappedBytes();
    ++sharers;
  }
  const std::size_t forModules = std::max<std::size_t>(total / 64, 1 << 20);  // and for threads' stacks
  return (bytes - std::min(bytes, forModules)) / std::max<std::size_t>(sharers, 1);
}

void findNeighbours(transfer::Machine& machine, std::vector<DeviceModel>& models) {
  std::map<std::string, std::string> nodes;
  try {
    nodes = os::describeMachine().numaNodesNear;
  } catch (const std::runtime_error&) {
    return;  // all devices then count as near each other
  }
  const auto nodeOf = [&](int device) {
    std::string address = machine[device].info().pciBusId;
    for (char& digit : address) digit = static_cast<char>(std::tolower(digit));
    return nodes[address];
  };
  for (DeviceModel& model : models) {
    for (int other = 0; other < machine.size(); ++other) {
      if (nodeOf(other) != nodeOf(model.index)) model.near &= ~(1U << other);
    }
  }
}

std::vector<DeviceModel> findModels(Context& context) {
  std::vector<DeviceModel> models;
  double fastest = 0, rate = 0;
  for (const transfer::Device& device : *context.machine) {
    models.push_back({device.index(), speedOf(device), memoryOf(context, device), device.info().peers});
    models.back().linked = linkedTo(device);
    fastest = std::max(fastest, models.back().speed);
    rate = std::max(rate, bytesPerSecondOf(device));
  }
  for (DeviceModel& model : models) {
    model.speed /= fastest;
    model.fullBytesPerSecond = rate;
  }
  // Reading the topology takes milliseconds, and it only decides which of the devices to use.
  if (models.size() > 2 && context.settings.split == partition::SplitMode::automatic)
    findNeighbours(*context.machine, models);
  return models;
}

}  // namespace

const std::vector<DeviceModel>& deviceModels(Context& context) {
  static const auto* const models = new std::vector(findModels(context));
  return *models;
}

}  // namespace adsm::runtime
