// Compares the plans of one launch. Its rates are round figures for a current GPU: they rank plans, and
// predict no time.
#pragma once

#include <span>

#include "libadsm/partition/plan.hpp"

namespace adsm::partition {

// Under `auto`, arrays from this size up are expected to be split, and are spread before their first launch.
inline constexpr std::uint64_t likelySplitBytes = std::uint64_t{16} << 20;

inline constexpr double secondsPerSubLaunch = 8e-6;
inline constexpr double bytesPerRemoteAccess = 16;  // a link's smallest packet
inline constexpr double launchesPerReplica = 4;     // that a copy is expected to serve

class CostModel {
 public:
  // Only the bytes of `live`, which are those of so many allocations, take time and memory.
  CostModel(const PlanRequest& request, StridedSet live, std::size_t allocations);

  double secondsFor(const LaunchPlan::Part& part) const;
  // Whether a split could not gain, even if one device had to fetch all the data from the others.
  bool isTiny(const LaunchPlan::Part& whole) const;
  std::uint64_t memoryFor(const StridedSet& touched) const;
  bool fits(const LaunchPlan& plan) const;

  // Fills in the plan's seconds, its devices and its replicated bytes.
  void price(LaunchPlan& plan) const;
  // No other cut for as many devices could do noticeably better.
  bool isIdeal(const LaunchPlan& plan) const;

 private:
  double waste(const LaunchPlan& plan) const;

  const PlanRequest& request_;
  StridedSet live_;
  std::size_t allocations_;
};

// The `count` devices that work best together, by ascending index: fast ones, then those with fast links.
std::vector<DeviceModel> bestDevices(std::vector<DeviceModel> devices, std::size_t count);

// What it takes to bring a plan's data from the devices that have it; `held` has their valid bytes, by index.
// Bytes that only the host has cost every plan the same.
double secondsToGather(const LaunchPlan& plan, std::span<const StridedSet> held,
                       std::span<const DeviceModel> devices);

// The model's time for all launches so far, with the copies between devices that they turned out to need.
class Spending {
 public:
  // `movedBytes` counts all such copies up to now.
  double secondsSoFar(std::uint64_t movedBytes);
  void add(const LaunchPlan& plan, std::span<const DeviceModel> devices);

 private:
  double seconds_ = 0, secondsPerByte_ = 0;  // for the latest launch
  std::uint64_t movedBytes_ = 0;
};

// Keeps to one of a launch's plans while it is repeated, and now and then asks whether another would be
// better. The longer it has been repeated, the more it is worth moving its data.
//
// A plan also decides where the next launches find their data. So a change is judged first by the cost of the
// program's whole cycle, from one of these launches to the next.
class Habit {
 public:
  // Called once for each launch. `gather` is secondsToGather, and is seldom called. `spent` is by Spending.
  std::size_t choose(std::span<const LaunchPlan> plans,
                     const std::function<double(const LaunchPlan&)>& gather, double spent = 0);

 private:
  std::size_t cheapest(std::span<const LaunchPlan> plans,
                       const std::function<double(const LaunchPlan&)>& gather) const;

  std::uint64_t launches_ = 0, settledUntil_ = 0;
  std::size_t current_ = 0, previous_ = 0;
  double spent_ = 0, cycle_ = 0;  // at the latest launch, and since the one before it
  bool onTrial_ = false;
};

}  // namespace adsm::partition
