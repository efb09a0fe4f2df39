// Makes the driver calls of several devices side by side. Each takes microseconds, so one thread that feeds
// eight devices in turn would be slower than a short kernel. Used under the runtime's lock.
#pragma once

#include <adsm/adsm.h>

#include <array>
#include <atomic>
#include <functional>
#include <vector>

#include "libadsm/driver/driver.hpp"
#include "os/thread_pool.hpp"

namespace adsm::transfer {

// One device's call, by its number. The default one has always been made.
struct Submission {
  int device = 0;
  std::uint64_t number = 0;
};

class Feeder {
 public:
  using Call = std::function<CUresult(const driver::Driver&)>;

  Feeder(const driver::Driver& driver, int devices) : driver_(driver), devices_(devices) {}

  // A device's calls are made in order, and this one only after `after`.
  Submission add(int device, CUcontext context, Call call, Submission after);
  bool empty() const { return waiting_ == 0; }
  // Makes them all, even after a failure, and returns the first failure.
  CUresult flush();

 private:
  struct Lane {
    CUcontext context = nullptr;
    std::vector<std::pair<Call, Submission>> calls;
    std::uint64_t before = 0;  // how many came before these
    std::atomic<std::uint64_t> made = 0;
    std::atomic_flag taken;
    std::vector<std::uint64_t> moments;  // on a modelled clock: the lane's start, and the end of each call
  };
  void workInModelledLanes();
  void resumeLane(const Lane& lane, Submission after) const;
  void work(bool isCaller);
  bool advance(Lane& lane);

  const driver::Driver& driver_;
  int devices_;
  std::array<Lane, ADSM_MAX_DEVICES> lanes_;
  std::atomic<std::uint64_t> waiting_ = 0;
  std::atomic<CUresult> failure_ = CUDA_SUCCESS;
  os::ThreadPool* helpers_ = nullptr;
};

}  // namespace adsm::transfer
