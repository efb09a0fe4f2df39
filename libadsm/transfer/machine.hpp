// The logical devices of this process, their queues, and waiting for them. Used under the runtime's lock.
#pragma once

#include <adsm/adsm.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "libadsm/driver/driver.hpp"
#include "libadsm/transfer/queue.hpp"
#include "libadsm/transfer/timers.hpp"

namespace adsm::transfer {

class Machine;
using Lock = std::unique_lock<std::mutex>;

class Device {
 public:
  Device(Machine& machine, int index, int ordinal);

  Machine& machine() const { return machine_; }
  int index() const { return index_; }
  CUdevice handle() const { return handle_; }
  const adsmDeviceInfo& info() const { return info_; }
  bool reaches(const Device& other) const { return (info_.peers >> other.index_ & 1) != 0; }
  int attribute(CUdevice_attribute which) const;

  // Makes its context current on this thread, after all calls that this thread has put off. Needs no lock.
  const driver::Driver& use() const;
  // Makes a call that queues device work, or puts it off if the machine is collecting them. `call` must own
  // what it uses.
  template <typename Call>
  Submission submit(std::string_view action, Call call, Submission after = {}) const;
  CUcontext context() const { return context_; }
  void check(CUresult result, std::string_view action) const;

  Queue& addQueue(unsigned flags, int priority);
  Queue& adoptQueue(CUstream stream) { return queues_.emplace_back(*this, stream); }
  Queue& uploads() const { return *uploads_; }
  Queue& stagedUploads() const { return *stagedUploads_; }  // never waits for another queue
  Queue& downloads() const { return *downloads_; }
  Queue& arrivals() const { return *arrivals_; }  // from other devices, and zeros
  Queue& stamps() const { return *stamps_; }      // for events that wait for no device work
  SharedEvent takeEvent();

 private:
  friend class Machine;

  Machine& machine_;
  int index_;
  CUdevice handle_ = 0;
  CUcontext context_ = nullptr;
  adsmDeviceInfo info_{};
  std::vector<CUevent> spareEvents_;
  std::deque<Queue> queues_;
  Queue *uploads_ = nullptr, *stagedUploads_ = nullptr, *downloads_ = nullptr, *arrivals_ = nullptr,
        *stamps_ = nullptr;
};

// Lives until the process ends: no driver call is made at exit.
class Machine {
 public:
  // No ordinals: every GPU, up to the limit.
  Machine(std::unique_ptr<driver::Driver> driver, std::vector<int> ordinals);

  const driver::Driver& driver() const { return *driver_; }
  int size() const { return static_cast<int>(devices_.size()); }
  Device& operator[](int index) { return devices_[index]; }
  auto begin() { return devices_.begin(); }
  auto end() { return devices_.end(); }
  std::uint64_t memoryBytes() const;  // of all cards, each counted once

  // Throws unless `result` is success. The first sticky error is kept, and thrown from then on.
  void check(CUresult result, std::string_view action);
  bool hasFailed() const { return failure_.has_value(); }
  void throwIfFailed() const {
    if (failure_) throw Error(*failure_);
  }
  // One device goes on when another has failed, and then works on what that one never wrote. So this comes
  // before any fence is believed.
  void checkHealth();
  // Gives a sticky error's cause in the program's terms.
  std::function<Error(const Error&)> explainFailure;
  std::optional<Timers> timers;  // if there is a trace

  // Returns once the fences have passed and no device has failed. With `lock`, releases it meanwhile.
  void wait(const FenceSet& fences, Lock* lock);
  // Runs a blocking driver call on a device, without the lock if there is one.
  void block(const Device& device, Lock* lock, const std::function<CUresult(const driver::Driver&)>& call);
  FenceSet allWork();

  // Runs `body`, and makes the calls that it submits together, each device's on a thread of its own. The
  // caller cannot take back what it has told the directory by then, so any failure of those calls is sticky.
  void feedTogether(const std::function<void()>& body);
  static bool isCollecting();  // on this thread

 private:
  friend class Device;
  void flush();
  std::unique_ptr<driver::Driver> driver_;
  std::deque<Device> devices_;
  std::optional<Error> failure_;
  std::optional<Feeder> feeder_;
};

template <typename Call>
Submission Device::submit(std::string_view action, Call call, Submission after) const {
  if (Machine::isCollecting()) return machine_.feeder_->add(index_, context_, std::move(call), after);
  check(call(use()), action);
  return {};
}

}  // namespace adsm::transfer
