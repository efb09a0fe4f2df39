// The modelled time of the host's threads, in nanoseconds. Safe in a signal handler, once started.
//
// Each thread has a clock. What threads tell each other cannot be seen from here, so a thread that is charged
// anything first catches up with the latest that any was charged to. Only the program's own work, and lanes,
// run side by side.
#pragma once

#include <adsm/virtual.h>

#include <atomic>
#include <cstdint>

#include "libadsm/vgpu/model/profile.hpp"

namespace adsm::vgpu::model {

// Null while nothing is modelled. Set once, and never freed.
extern std::atomic<const Profile*> theProfile;

namespace host_clock {

const adsmVirtualClock& interface();

// While one exists, what this machine does for a call is not taken for the program's own work.
class Emulating {
 public:
  Emulating();
  ~Emulating();
  Emulating(const Emulating&) = delete;
  Emulating& operator=(const Emulating&) = delete;

 private:
  bool interrupts_;
};

std::uint64_t now();
std::uint64_t latest();  // no thread will be charged at an earlier time
void spend(double nanoseconds);
void waitUntil(double time);

}  // namespace host_clock
}  // namespace adsm::vgpu::model
