// The named parts of a run, and the counters of each. Used under the runtime's lock.
#pragma once

#include <array>
#include <deque>
#include <string>

#include "libadsm/transfer/counters.hpp"

namespace adsm::runtime {

// The counters that add up, by their place in the JSON.
struct Counter {
  const char* group;
  const char* name;
  std::uint64_t Counters::* field;
};
inline constexpr std::array counterTable{
    Counter{"faults", "read", &Counters::readFaults},
    Counter{"faults", "write", &Counters::writeFaults},
    Counter{"bytes", "host_to_device", &Counters::hostToDeviceBytes},
    Counter{"bytes", "device_to_host", &Counters::deviceToHostBytes},
    Counter{"bytes", "device_to_device", &Counters::deviceToDeviceBytes},
    Counter{"bytes", "remote", &Counters::remoteBytes},
    Counter{"launches", "total", &Counters::launches},
    Counter{"launches", "split", &Counters::splitLaunches},
    Counter{"copies", "host_to_device", &Counters::hostToDeviceCopies},
    Counter{"copies", "device_to_host", &Counters::deviceToHostCopies},
    Counter{"copies", "device_to_device", &Counters::deviceToDeviceCopies},
    Counter{"seconds", "total", &Counters::nanoseconds},
    Counter{"seconds", "faults", &Counters::faultNanoseconds},
    Counter{"seconds", "waits", &Counters::waitNanoseconds},
    Counter{"seconds", "launches", &Counters::launchNanoseconds},
    Counter{"seconds", "other_calls", &Counters::otherCallNanoseconds},
};

class Phases {
 public:
  static constexpr std::size_t mostNames = 1024, longestName = 256;
  struct Phase {
    std::string name;
    Counters counters{};
  };

  // Each ends the phase that is open. `now` is the counters of the whole run so far.
  void begin(const std::string& name, const Counters& now);
  void end(const Counters& now);

  const std::deque<Phase>& all() const { return phases_; }
  Counters sum() const;

 private:
  std::deque<Phase> phases_;
  Phase* open_ = nullptr;
  Counters atBegin_{};
};

}  // namespace adsm::runtime
