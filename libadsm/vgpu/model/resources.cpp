#include "libadsm/vgpu/model/resources.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace adsm::vgpu::model {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
constexpr double negligibleShare = 1e-9;

}  // namespace

Resource::Span Resource::at(double time) const {
  const auto next = taken_.upper_bound(time);
  return {next == taken_.begin() ? 1 : 1 - std::prev(next)->second,
          next == taken_.end() ? never : next->first};
}

// The interval lies within one span.
void Resource::take(double from, double until, double share) {
  const double before = 1 - at(from).free;
  const auto end = taken_.try_emplace(until, before).first;
  const auto start =
      taken_.insert_or_assign(from, before + share > 1 - negligibleShare ? 1 : before + share).first;
  if (end->second == start->second) taken_.erase(end);
  if (start != taken_.begin() && std::prev(start)->second == start->second) taken_.erase(start);
}

void Resource::forgetBefore(double time) {
  while (taken_.size() > 1 && std::next(taken_.begin())->first < time) taken_.erase(taken_.begin());
}

double book(const Stage& stage, double ready) {
  double time = ready + stage.latency;
  for (double left = stage.duration; left > 0;) {
    double speed = 1, until = never;
    for (const auto& [resource, share] : stage.demands) {
      const Resource::Span span = resource->at(time);
      speed = std::min(speed, span.free / share);
      until = std::min(until, span.until);
    }
    if (speed > 0 && time + left / speed <= until) {
      until = time + left / speed;
      left = 0;
    } else {
      left -= (until - time) * speed;
    }
    if (speed > 0 && until > time) {
      for (const auto& [resource, share] : stage.demands) resource->take(time, until, share * speed);
    }
    time = until;
  }
  return time;
}

}  // namespace adsm::vgpu::model
