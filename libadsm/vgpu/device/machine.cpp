// Initialisation and contexts.
#include "libadsm/vgpu/device/machine.hpp"

#include <algorithm>

#include "libadsm/vgpu/device/calls.hpp"
#include "libadsm/vgpu/model/host_clock.hpp"
#include "os/process.hpp"

namespace adsm::vgpu::device {
namespace {

constexpr int driverVersion = 13000;

std::mutex initialisation;
adsmVirtualMachine wanted = {.devices = 2, .peerAccess = 1, .memoryBytes = std::uint64_t{4} << 30};
std::atomic<Machine*> started = nullptr;
std::atomic<bool> forked = false;
thread_local Context* current = nullptr;

void requireNotForked() {
  require(!forked, "the virtual GPUs cannot be used in a child forked after cuInit",
          CUDA_ERROR_NOT_INITIALIZED);
}

Memory::Hooks hooksOf(Machine& machine) {
  Memory::Hooks hooks = {.nextSequence = [&machine] { return machine.scheduler.nextSequence(); }};
  if (!machine.checking()) return hooks;
  // Sticky everywhere, because the calls that break these rules are those whose results callers ignore.
  hooks.brokenRule = [&machine](const Failure& failure) {
    for (const auto& context : machine.contexts) context->fail(failure);
  };
  return hooks;
}

CUcontext handleOf(Context* context) {
  return reinterpret_cast<CUcontext>(context);
}

std::atomic<std::size_t>& limitOf(CUlimit limit) {
  Context& context = currentContext();
  require(static_cast<std::size_t>(limit) < std::size(context.limits), "", CUDA_ERROR_UNSUPPORTED_LIMIT);
  return context.limits[limit];
}

}  // namespace

Machine::Machine(const adsmVirtualMachine& configuration)
    : configuration(configuration),
      memory(configuration.devices, configuration.memoryBytes, hooksOf(*this)),
      scheduler(checking() ? std::optional(configuration.seed) : std::nullopt),
      timing(model::theProfile != nullptr
                 ? std::make_unique<Timing>(*model::theProfile, configuration.peerAccess != 0, scheduler)
                 : nullptr) {
  for (unsigned device = 0; device < configuration.devices; ++device) {
    contexts.push_back(std::make_unique<Context>(device));
  }
}

unsigned Machine::multiprocessors() const {
  return timing ? static_cast<unsigned>(timing->profile.multiprocessors) : properties::multiprocessors;
}

void Machine::drain(Context& context) {
  const std::vector<TimedRef> timed = timing ? timing->outstanding(context) : std::vector<TimedRef>{};
  scheduler.wait(scheduler.outstanding(context));
  if (timing) timing->waitFor(timed);
}

unsigned Machine::ordinal(CUdevice device) const {
  require(device >= 0 && static_cast<unsigned>(device) < contexts.size(), "", CUDA_ERROR_INVALID_DEVICE);
  return device;
}

Context& Machine::contextOf(CUcontext handle) const {
  const auto found =
      std::ranges::find(contexts, handle, [](const auto& context) { return handleOf(context.get()); });
  require(found != contexts.end(), "no such context", CUDA_ERROR_INVALID_CONTEXT);
  return **found;
}

void configure(const adsmVirtualMachine& configuration) {
  const std::lock_guard lock(initialisation);
  wanted = configuration;
}

void startModel(const std::string& profile) {
  const std::lock_guard lock(initialisation);
  require(started == nullptr, "the virtual GPUs have started without it");
  model::theProfile = new model::Profile(model::loadProfile(profile));
}

void charge(double model::Profile::* microseconds, double times) {
  if (const model::Profile* profile = model::theProfile)
    model::host_clock::spend(profile->*microseconds * times * model::nsPerUs);
}

void chargeForPinning(std::uint64_t bytes) {
  if (const model::Profile* profile = model::theProfile)
    model::host_clock::spend(static_cast<double>(bytes) / profile->pinBytesPerNs);
}

Machine& machine() {
  requireNotForked();
  Machine* machine = started;
  require(machine != nullptr, "cuInit has not been called", CUDA_ERROR_NOT_INITIALIZED);
  return *machine;
}

Context& currentContext() {
  machine();
  require(current != nullptr, "this thread has no current context", CUDA_ERROR_INVALID_CONTEXT);
  current->requireHealthy();
  return *current;
}

CUresult calls::Init(unsigned flags) {
  requireNotForked();
  require(flags == 0, "the flags must be 0");
  const std::lock_guard lock(initialisation);
  if (started != nullptr) return CUDA_SUCCESS;
  require(wanted.devices >= 1 && wanted.devices <= properties::maxDevices,
          "there can be 1 to 16 virtual GPUs");
  require(wanted.memoryBytes != 0, "a virtual GPU needs some memory");
  if (const model::Profile* profile = model::theProfile) {
    if (wanted.devices > profile->gpus) {
      throw Failure(CUDA_ERROR_INVALID_VALUE, std::to_string(wanted.devices) +
                                                  " are asked for, and the model's profile has gpus = " +
                                                  std::to_string(static_cast<int>(profile->gpus)));
    }
    if (profile->peerAccess == 0) wanted.peerAccess = 0;
  }
  os::aroundFork(nullptr, nullptr, [] { forked = true; });
  started = new Machine(wanted);
  return CUDA_SUCCESS;
}

CUresult calls::DriverGetVersion(int* version) {
  output(version) = driverVersion;
  return CUDA_SUCCESS;
}

CUresult calls::DevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  output(context) = handleOf(machine().contexts[machine().ordinal(device)].get());
  return CUDA_SUCCESS;
}

CUresult calls::CtxSetCurrent(CUcontext context) {
  const Machine& all = machine();
  current = context != nullptr ? &all.contextOf(context) : nullptr;
  return CUDA_SUCCESS;
}

CUresult calls::CtxGetCurrent(CUcontext* context) {
  machine();
  output(context) = handleOf(current);
  return CUDA_SUCCESS;
}

CUresult calls::CtxSynchronize() {
  Context& context = currentContext();
  machine().drain(context);
  context.requireHealthy();
  return CUDA_SUCCESS;
}

CUresult calls::CtxGetLimit(std::size_t* value, CUlimit limit) {
  output(value) = limitOf(limit);
  return CUDA_SUCCESS;
}

CUresult calls::CtxSetLimit(CUlimit limit, std::size_t value) {
  limitOf(limit) = value;
  return CUDA_SUCCESS;
}

CUresult calls::CtxGetStreamPriorityRange(int* least, int* greatest) {
  currentContext();
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = properties::greatestPriority;
  return CUDA_SUCCESS;
}

}  // namespace adsm::vgpu::device
