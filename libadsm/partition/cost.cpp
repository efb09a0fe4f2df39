#include "libadsm/partition/cost.hpp"

#include <bit>
#include <map>

namespace adsm::partition {
namespace {

constexpr double memoryBytesPerSecond = 1e12;
constexpr double instructionsPerSecond = 1e13;
constexpr double peerBytesPerSecond = 50e9, stagedBytesPerSecond = 10e9;
// In bytes over a link:
constexpr double costOfRun = 1024;        // an entry in the directory, and a row of a copy
constexpr double costOfUnusedByte = 0.1;  // in a chunk that is mapped for its neighbours

const DeviceModel& modelOf(std::span<const DeviceModel> devices, int index) {
  return *std::ranges::find(devices, index, &DeviceModel::index);
}

double linkRate(const DeviceModel& to, const DeviceModel& from) {
  const double rate = (to.peers >> from.index & 1) != 0 ? peerBytesPerSecond : stagedBytesPerSecond;
  return (to.near >> from.index & 1) != 0 ? rate : rate / 2;
}

// All that each device needs, by its index.
std::map<int, StridedSet> needsOf(const LaunchPlan& plan, std::optional<std::uint32_t> round = std::nullopt) {
  std::map<int, StridedSet> needs;
  const auto add = [&](const Use& use) { needs[use.device] = needs[use.device] | use.touched; };
  for (const LaunchPlan::Part& part : plan.parts) {
    if (round.value_or(part.round) == part.round) add(part);
  }
  for (const LaunchPlan::Route& route : plan.routes) std::ranges::for_each(route.owners, add);
  return needs;
}

}  // namespace

CostModel::CostModel(const PlanRequest& request, StridedSet live, std::size_t allocations)
    : request_(request), live_(std::move(live)), allocations_(allocations) {}

double CostModel::secondsFor(const LaunchPlan::Part& part) const {
  return std::max(static_cast<double>((part.touched & live_).bytes()) / memoryBytesPerSecond,
                  part.instructions / instructionsPerSecond) /
         modelOf(request_.devices, part.device).speed;
}

bool CostModel::isTiny(const LaunchPlan::Part& whole) const {
  const auto bytes = static_cast<double>((whole.touched & live_).bytes());
  return secondsFor(whole) + bytes / peerBytesPerSecond / launchesPerReplica < secondsPerSubLaunch;
}

// A read just outside an array may take a chunk at each end.
std::uint64_t CostModel::memoryFor(const StridedSet& touched) const {
  const std::uint64_t chunk = request_.chunkBytes;
  return std::min(touched.bytesInChunks(chunk),
                  (touched & live_).bytesInChunks(chunk) + 2 * chunk * allocations_);
}

bool CostModel::fits(const LaunchPlan& plan) const {
  for (std::uint32_t round = 0; round <= plan.parts.back().round; ++round) {
    for (const auto& [device, needed] : needsOf(plan, round)) {
      if (memoryFor(needed) + roundUp(plan.scratchBytes(device), request_.chunkBytes) >
          modelOf(request_.devices, device).memoryBytes) {
        return false;
      }
    }
  }
  return true;
}

// What scattered data costs.
double CostModel::waste(const LaunchPlan& plan) const {
  double bytes = 0;
  for (const auto& [device, needed] : needsOf(plan)) {
    const StridedSet used = needed & live_;
    const std::uint64_t unavoidable = used.bytes() + 2 * request_.chunkBytes * allocations_;
    const std::uint64_t mapped = std::max(used.bytesInChunks(request_.chunkBytes), unavoidable);
    bytes += costOfUnusedByte * static_cast<double>(mapped - unavoidable) +
             costOfRun * static_cast<double>(std::max(used.runCount(), allocations_) - allocations_);
  }
  return bytes;
}

void CostModel::price(LaunchPlan& plan) const {
  const std::map<int, StridedSet> needs = needsOf(plan);
  StridedSet all;
  std::uint64_t copies = 0;
  double slowest = 0, link = peerBytesPerSecond;
  for (const auto& [device, needed] : needs) {
    all = all | needed;
    copies += (needed & live_).bytes();
    double seconds = 0;
    for (const LaunchPlan::Part& part : plan.parts) seconds += part.device == device ? secondsFor(part) : 0;
    slowest = std::max(slowest, seconds);
    for (const auto& [other, unused] : needs)
      link = std::min(link, linkRate(modelOf(request_.devices, device), modelOf(request_.devices, other)));
  }
  std::size_t operations = plan.parts.size() - 1;
  for (const LaunchPlan::Merge& merge : plan.merges) operations += std::popcount(merge.others);

  Explanation& why = plan.why;
  why.devices = static_cast<std::uint32_t>(needs.size());
  why.replicatedBytes = copies - (all & live_).bytes();
  const double traffic = (static_cast<double>(why.replicatedBytes) + waste(plan)) / launchesPerReplica +
                         static_cast<double>(why.remoteBytes) + 2 * static_cast<double>(why.mergedBytes);
  plan.seconds =
      slowest + secondsPerSubLaunch * static_cast<double>(operations) + traffic / why.devices / link;
}

bool CostModel::isIdeal(const LaunchPlan& plan) const {
  constexpr double tolerance = 0.05;
  double bytes = 0;
  for (const auto& [device, needed] : needsOf(plan)) bytes += static_cast<double>((needed & live_).bytes());
  return plan.why.devices == request_.devices.size() && plan.why.rung == Rung::disjoint &&
         static_cast<double>(plan.why.replicatedBytes) + waste(plan) <= tolerance * bytes;
}

std::vector<DeviceModel> bestDevices(std::vector<DeviceModel> devices, std::size_t count) {
  std::vector<DeviceModel> chosen;
  const auto merit = [&](const DeviceModel& device) {
    double links = 0;
    for (const DeviceModel& other : chosen) links += linkRate(device, other);
    return std::pair(device.speed, links);
  };
  while (chosen.size() < count) {
    const auto best = std::ranges::max_element(devices, {}, merit);
    chosen.push_back(*best);
    devices.erase(best);
  }
  std::ranges::sort(chosen, {}, &DeviceModel::index);
  return chosen;
}

double secondsToGather(const LaunchPlan& plan, std::span<const StridedSet> held,
                       std::span<const DeviceModel> devices) {
  const auto toBring = [&](const StridedSet& needed, const DeviceModel& to) {
    StridedSet missing = needed - plan.overwritten - held[to.index];
    double seconds = 0;
    for (std::size_t from = 0; from < held.size(); ++from) {
      const DeviceModel source{.index = static_cast<int>(from)};
      seconds += static_cast<double>((missing & held[from]).bytes()) / linkRate(to, source);
      missing = missing - held[from];
    }
    return seconds;
  };
  double seconds = 0;
  for (const auto& [device, needed] : needsOf(plan)) {
    double least = toBring(needed, modelOf(devices, device));
    for (const DeviceModel& other : devices) {
      if ((plan.standIns >> other.index & 1) != 0) least = std::min(least, toBring(needed, other));
    }
    seconds += least;
  }
  return seconds;
}

std::size_t Habit::choose(std::span<const LaunchPlan> plans,
                          const std::function<double(const LaunchPlan&)>& gather) {
  const bool review = std::has_single_bit(++launches_);
  if (plans.size() == 1 || (!review && !onTrial_)) return current_;

  // What the current plan lacks although it ran last time, it will lack every time.
  const double horizon = onTrial_ ? 1 : std::max(launchesPerReplica, static_cast<double>(launches_));
  std::vector<double> seconds;
  for (const LaunchPlan& plan : plans) {
    const bool recurs = launches_ > 1 && seconds.size() == current_;
    seconds.push_back(plan.seconds + gather(plan) / (recurs ? 1 : horizon));
  }
  constexpr double clearGain = 0.9;
  const auto best = static_cast<std::size_t>(std::ranges::min_element(seconds) - seconds.begin());
  const bool changes = launches_ == 1 || seconds[best] < clearGain * seconds[current_];
  onTrial_ = changes && review && launches_ > 1;
  if (changes) current_ = best;
  return current_;
}

}  // namespace adsm::partition
