// Checking mode's order of work: legal, and as unkind as it can be to a caller that left out a wait.
#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <random>
#include <vector>

#include "libadsm/vgpu/device/context.hpp"

namespace adsm::vgpu::device {

// Holds all work back until something needs it. Used under the scheduler's lock.
class Adversary {
 public:
  explicit Adversary(std::uint64_t seed) : random_(seed) {}

  void hold(const OperationRef& operation) { held_.push_back(operation); }
  // Releases these and all that they wait for. Now and then, later work that is not ordered after them goes
  // first.
  void demand(const std::vector<OperationRef>& operations);
  void demandOlderThan(Clock::time_point time);
  // Whether a caller has asked about this one often enough to deserve progress.
  bool yieldsToPoll(Operation& operation);

  OperationRef takeNext();  // released and free to run, or null

 private:
  void release(std::vector<OperationRef> operations);
  void overtake(const Operation& victim);
  void arrange(std::vector<OperationRef>& operations);

  std::mt19937_64 random_;
  std::deque<OperationRef> held_;  // oldest first; released ones are dropped lazily
  std::list<OperationRef> plan_;   // each after its prerequisites
};

}  // namespace adsm::vgpu::device
