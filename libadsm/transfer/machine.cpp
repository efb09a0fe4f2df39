#include "libadsm/transfer/machine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "libadsm/trace/stopwatch.hpp"

namespace adsm::transfer {
namespace {

thread_local bool collecting = false;

}  // namespace

Device::Device(Machine& machine, int index, int ordinal) : machine_(machine), index_(index) {
  const driver::Driver& driver = machine.driver();
  const std::string action = fmt::format("start GPU {}", ordinal);
  info_.ordinal = ordinal;
  check(driver.DeviceGet(&handle_, ordinal), action);
  check(driver.DeviceGetName(info_.name, sizeof info_.name, handle_), action);
  check(driver.DeviceGetPCIBusId(info_.pciBusId, sizeof info_.pciBusId, handle_), action);
  check(driver.DeviceTotalMem(&info_.memoryBytes, handle_), action);
  info_.architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                       attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  if (attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) == 0) {
    throw Error(
        adsmErrorNotSupported,
        fmt::format("GPU {} ({}) lacks CUDA's virtual memory management; choose others with ADSM_DEVICES",
                    ordinal, info_.name));
  }
  check(driver.DevicePrimaryCtxRetain(&context_, handle_), action);
  for (Queue** queue : {&uploads_, &stagedUploads_, &downloads_, &arrivals_, &stamps_})
    *queue = &addQueue(CU_STREAM_NON_BLOCKING, 0);
}

int Device::attribute(CUdevice_attribute which) const {
  int value = 0;
  check(machine_.driver().DeviceGetAttribute(&value, which, handle_), "read a device attribute");
  return value;
}

const driver::Driver& Device::use() const {
  if (collecting) machine_.flush();
  machine_.driver().makeCurrent(context_);
  return machine_.driver();
}

void Device::check(CUresult result, std::string_view action) const {
  machine_.check(result, action);
}

Queue& Device::addQueue(unsigned flags, int priority) {
  CUstream stream = nullptr;
  check(use().StreamCreateWithPriority(&stream, flags, priority), "create a stream");
  return adoptQueue(stream);
}

SharedEvent Device::takeEvent() {
  CUevent event = nullptr;
  if (spareEvents_.empty()) {
    machine_.driver().makeCurrent(context_);
    check(machine_.driver().EventCreate(&event, CU_EVENT_DISABLE_TIMING), "create an event");
  } else {
    event = spareEvents_.back();
    spareEvents_.pop_back();
  }
  return {event, [this](CUevent spare) { spareEvents_.push_back(spare); }};
}

Machine::Machine(std::unique_ptr<driver::Driver> driver, std::vector<int> ordinals)
    : driver_(std::move(driver)) {
  int present = 0;
  check(driver_->DeviceGetCount(&present), "count the GPUs");
  if (ordinals.empty()) {
    ordinals.resize(std::clamp(present, 1, ADSM_MAX_DEVICES));
    std::iota(ordinals.begin(), ordinals.end(), 0);
  }
  for (const int ordinal : ordinals) {
    if (ordinal >= present) {
      throw Error(adsmErrorInvalidSetting,
                  fmt::format("ADSM_DEVICES asks for GPU {}, but the driver shows {}, numbered from 0",
                              ordinal, present));
    }
    devices_.emplace_back(*this, size(), ordinal);
  }
  for (Device& device : devices_) {
    for (const Device& other : devices_) {
      int reachable = 1;
      if (device.handle_ != other.handle_) {
        check(driver_->DeviceCanAccessPeer(&reachable, device.handle_, other.handle_), "ask for peer access");
      }
      if (reachable != 0) device.info_.peers |= 1U << other.index_;
    }
  }
}

bool Machine::isCollecting() {
  return collecting;
}

void Machine::feedTogether(const std::function<void()>& body) {
  if (!feeder_) feeder_.emplace(*driver_, size());
  collecting = true;
  try {
    body();
  } catch (...) {
    collecting = false;
    flush();
    throw;
  }
  collecting = false;
  flush();
}

void Machine::flush() {
  if (feeder_->empty()) return;
  const CUresult result = feeder_->flush();
  if (result == CUDA_SUCCESS) return;
  const Error error = driver_->errorFor(result, "queue a split launch");
  if (!error.sticky() && !failure_)
    failure_ = Error(adsmErrorKernelFailed, error.what(), CUDA_ERROR_LAUNCH_FAILED);
  check(result, "queue a split launch");
}

std::uint64_t Machine::memoryBytes() const {
  std::map<int, std::uint64_t> cards;
  for (const Device& device : devices_) cards[device.info().ordinal] = device.info().memoryBytes;
  std::uint64_t total = 0;
  for (const auto& [ordinal, bytes] : cards) total += bytes;
  return total;
}

void Machine::check(CUresult result, std::string_view action) {
  if (result == CUDA_SUCCESS) return;
  const Error error = driver_->errorFor(result, action);
  if (!error.sticky()) throw Error(error);
  if (!failure_)
    failure_ = explainFailure ? explainFailure(driver_->errorFor(result, "finish a kernel")) : error;
  throwIfFailed();
}

void Machine::checkHealth() {
  throwIfFailed();
  if (size() == 1) return;
  for (const Device& device : devices_) {
    const CUresult result = device.use().StreamQuery(device.stamps().stream());
    if (result != CUDA_ERROR_NOT_READY) check(result, "query a GPU");
  }
}

void Machine::block(const Device& device, Lock* lock,
                    const std::function<CUresult(const driver::Driver&)>& call) {
  const driver::Driver& driver = device.use();
  const trace::Span waiting(trace::Activity::wait, "waiting for a GPU");
  if (lock != nullptr) lock->unlock();
  const CUresult result = call(driver);
  if (lock != nullptr) lock->lock();
  check(result, "finish queued work");
}

void Machine::wait(const FenceSet& fences, Lock* lock) {
  // Copied, and given their events now: other threads may change the set and add to the queues meanwhile.
  std::vector<std::pair<Fence, SharedEvent>> pending;
  for (const Fence fence : fences) {
    if (!fence.knownDone()) pending.emplace_back(fence, fence.queue->eventFor(fence.position));
  }
  for (const auto& [fence, event] : pending) {
    block(fence.queue->device(), lock,
          [handle = event.get()](const driver::Driver& driver) { return driver.EventSynchronize(handle); });
  }
  if (!pending.empty()) checkHealth();
  for (const auto& [fence, event] : pending) fence.queue->noteDone(fence.position);
}

FenceSet Machine::allWork() {
  FenceSet fences;
  for (Device& device : devices_) {
    for (Queue& queue : device.queues_) fences.add(queue.last());
  }
  return fences;
}

}  // namespace adsm::transfer
