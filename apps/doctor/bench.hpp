// The GPUs as the driver shows them, with memory to copy and two stopwatches. All times are nanoseconds.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "libadsm/driver/driver.hpp"

namespace adsm::doctor {

// The process ends soon after, so nothing is freed.
class Bench {
 public:
  using Work = std::function<void()>;
  static constexpr std::size_t copyBytes = std::size_t{32} << 20;
  struct Gpu {
    CUdevice handle = 0;
    CUcontext context = nullptr;
    CUstream stream = nullptr, secondStream = nullptr;
    CUdeviceptr memory = 0;  // twice copyBytes
  };

  Bench();

  const driver::Driver& cu() const { return *driver_; }
  void ok(CUresult result) const { driver_->check(result, "measure the machine"); }
  const Gpu& use(std::size_t gpu) const;  // makes it current

  // The least that one of `count` calls takes of its thread.
  double onHost(const Work& call, int count) const;
  // The least that one of `count` pieces of work takes in the first GPU's stream, where they stand in line.
  double onGpu(const Work& queue, int count) const;
  // The least that one round of work in any streams takes, when the rounds follow each other.
  double onAll(const Work& queueRound) const;

  std::vector<Gpu> gpus;
  std::byte* pinned = nullptr;  // twice copyBytes
  bool isModelled = false;

 private:
  void drain() const;
  double leastOf(const std::function<double()>& measure) const;

  std::unique_ptr<driver::Driver> driver_;
  CUevent start_ = nullptr, end_ = nullptr;
};

adsmStats counters();  // and the clock, which may be modelled

}  // namespace adsm::doctor
