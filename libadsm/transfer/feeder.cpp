#include "libadsm/transfer/feeder.hpp"

#include <thread>
#include <utility>

namespace adsm::transfer {

Submission Feeder::add(int device, CUcontext context, Call call, Submission after) {
  Lane& lane = lanes_[device];
  lane.context = context;
  lane.calls.emplace_back(std::move(call), after);
  ++waiting_;
  return {device, lane.before + lane.calls.size()};
}

CUresult Feeder::flush() {
  if (driver_.isModelled()) {
    workInModelledLanes();
  } else {
    if (helpers_ == nullptr) helpers_ = new os::ThreadPool("adsm-feeder", devices_ - 1);
    helpers_->run(devices_, [this, caller = std::this_thread::get_id()] {
      work(std::this_thread::get_id() == caller);
    });
  }
  for (Lane& lane : lanes_) {
    lane.before = lane.made;
    lane.calls.clear();
  }
  return failure_.exchange(CUDA_SUCCESS);
}

// One thread plays them all, so that modelled times do not depend on which of this machine's threads is
// first.
void Feeder::workInModelledLanes() {
  std::uint64_t end = driver::clock::moment();
  bool isCallers = true;
  for (Lane& lane : lanes_) {
    if (lane.calls.empty()) continue;
    driver::clock::beginLane(end);
    if (!std::exchange(isCallers, false)) driver::clock::charge(adsmVirtualWoken);
    lane.moments = {driver::clock::moment()};
  }
  work(true);
  for (const Lane& lane : lanes_) {
    if (!lane.calls.empty()) end = std::max(end, lane.moments.back());
  }
  driver::clock::resume(end);
}

void Feeder::resumeLane(const Lane& lane, Submission after) const {
  const Lane& other = lanes_[after.device];
  driver::clock::beginLane(std::max(
      lane.moments.back(), after.number > other.before ? other.moments[after.number - other.before] : 0));
}

// Any thread takes any device: a helper may be slow to wake, and the caller must be able to do it all alone.
void Feeder::work(bool isCaller) {
  static thread_local int first = 0;  // the device whose context is likely to be current
  for (int device = first % devices_, idle = 0; waiting_ != 0; device = (device + 1) % devices_) {
    Lane& lane = lanes_[device];
    if (!lane.taken.test_and_set()) {
      if (advance(lane)) {
        idle = 0;
        first = isCaller ? 0 : device;
      }
      lane.taken.clear();
    }
    if (++idle % devices_ == 0) std::this_thread::yield();
  }
}

bool Feeder::advance(Lane& lane) {
  const std::uint64_t start = lane.made;
  while (lane.made < lane.before + lane.calls.size()) {
    const auto& [call, after] = lane.calls[lane.made - lane.before];
    if (lanes_[after.device].made < after.number) break;
    if (driver_.isModelled()) resumeLane(lane, after);
    driver_.makeCurrent(lane.context);
    // A failure here stops the devices for good, so a call that is refused gets more chances.
    CUresult result = call(driver_), none = CUDA_SUCCESS;
    for (int retries = 3; result != CUDA_SUCCESS && retries > 0; --retries) result = call(driver_);
    failure_.compare_exchange_strong(none, result);
    if (driver_.isModelled()) lane.moments.push_back(driver::clock::moment());
    ++lane.made;
    --waiting_;
  }
  return lane.made != start;
}

}  // namespace adsm::transfer
