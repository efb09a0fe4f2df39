// Links and GPUs as things of limited capacity, booked over time. All times are nanoseconds.
#pragma once

#include <map>
#include <vector>

namespace adsm::vgpu::model {

// What share of one thing is taken at each moment.
class Resource {
 public:
  struct Span {
    double free = 1, until = 0;
  };
  Span at(double time) const;
  void take(double from, double until, double share);
  void forgetBefore(double time);

 private:
  std::map<double, double> taken_;  // from each time to the next; nothing before the first
};

// One step of an operation. After its latency it needs `duration`, and meanwhile these shares. With less, it
// goes slower.
struct Stage {
  struct Demand {
    Resource* resource;
    double share;
  };
  double latency = 0, duration = 0;
  std::vector<Demand> demands;
};

// Gives the stage what earlier bookings have left from `ready` on, and returns when it ends. So a booking
// never changes, and no link idles while work waits for it.
double book(const Stage& stage, double ready);

}  // namespace adsm::vgpu::model
