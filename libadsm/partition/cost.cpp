#include "libadsm/partition/cost.hpp"

#include <bit>
#include <limits>
#include <map>
#include <utility>

namespace adsm::partition {
namespace {

// Both have grown with the rate of memory, which is the only one that the driver tells.
constexpr double instructionsPerByte = 10, memoryOverOwnLink = 8;
constexpr double peerBytesPerSecond = 50e9, stagedBytesPerSecond = 10e9;
// The devices' calls are made side by side, once their threads have woken. One thread prepares them all.
constexpr double secondsToSplit = 12e-6, secondsPerPart = 2.5e-6;
constexpr double secondsPerCopy = 5e-6;  // with the wait for its source
constexpr double clearGain = 0.9;
// In bytes over a link:
constexpr double costOfRun = 1024;        // an entry in the directory, and a row of a copy
constexpr double costOfUnusedByte = 0.1;  // in a chunk that is mapped for its neighbours

const DeviceModel& modelOf(std::span<const DeviceModel> devices, int index) {
  return *std::ranges::find(devices, index, &DeviceModel::index);
}

double linkRate(const DeviceModel& to, const DeviceModel& from) {
  if ((to.linked >> from.index & 1) != 0) return to.fullBytesPerSecond / memoryOverOwnLink;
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

// Of the busiest owner's calls, with the launches that prepare each merge.
double secondsToMerge(const LaunchPlan& plan) {
  std::map<int, double> owners;
  double most = 0;
  for (const LaunchPlan::Merge& merge : plan.merges) {
    const double copies = std::popcount(merge.others),
                 launches = 1 + copies / static_cast<double>(merge.copiesAtOnce());
    most = std::max(most, owners[merge.owner] += copies * secondsPerCopy + launches * secondsPerSubLaunch);
  }
  return most;
}

}  // namespace

CostModel::CostModel(const PlanRequest& request, StridedSet live, std::size_t allocations)
    : request_(request), live_(std::move(live)), allocations_(allocations) {}

double CostModel::secondsFor(const LaunchPlan::Part& part) const {
  const DeviceModel& device = modelOf(request_.devices, part.device);
  return std::max(static_cast<double>((part.touched & live_).bytes()),
                  part.instructions / instructionsPerByte) /
         device.fullBytesPerSecond / device.speed;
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
  double slowest = 0, link = std::numeric_limits<double>::max();
  for (const auto& [device, needed] : needs) {
    all = all | needed;
    copies += (needed & live_).bytes();
    double seconds = 0;
    for (const LaunchPlan::Part& part : plan.parts) seconds += part.device == device ? secondsFor(part) : 0;
    slowest = std::max(slowest, seconds);
    for (const auto& [other, unused] : needs) {
      if (other != device || needs.size() == 1)
        link = std::min(link, linkRate(modelOf(request_.devices, device), modelOf(request_.devices, other)));
    }
  }
  double calls = plan.parts.size() > 1
                     ? secondsToSplit + secondsPerPart * static_cast<double>(plan.parts.size() - 1)
                     : 0;
  calls += secondsToMerge(plan);

  Explanation& why = plan.why;
  why.devices = static_cast<std::uint32_t>(needs.size());
  why.replicatedBytes = copies - (all & live_).bytes();
  const double traffic = (static_cast<double>(why.replicatedBytes) + waste(plan)) / launchesPerReplica +
                         static_cast<double>(why.remoteBytes) + 2 * static_cast<double>(why.mergedBytes);
  plan.seconds = slowest + calls + traffic / why.devices / link;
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
  // Links work side by side, so the busiest one decides.
  std::vector<double> sending(held.size());
  const auto toBring = [&](const StridedSet& needed, const DeviceModel& to) {
    StridedSet missing = needed - plan.overwritten - held[to.index];
    double seconds = 0;
    for (std::size_t from = 0; from < held.size(); ++from) {
      const DeviceModel source{.index = static_cast<int>(from)};
      const double own = static_cast<double>((missing & held[from]).bytes()) / linkRate(to, source);
      seconds += own;
      sending[from] += own;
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
    seconds = std::max(seconds, least);
  }
  return plan.standIns != 0 || held.empty() ? seconds : std::max(seconds, std::ranges::max(sending));
}

double Spending::secondsSoFar(std::uint64_t movedBytes) {
  const std::uint64_t before = std::min(std::exchange(movedBytes_, movedBytes), movedBytes);
  return seconds_ += secondsPerByte_ * static_cast<double>(movedBytes - before);
}

void Spending::add(const LaunchPlan& plan, std::span<const DeviceModel> devices) {
  seconds_ += plan.seconds;
  secondsPerByte_ = 1 / linkRate(devices.front(), devices.back()) / std::max(plan.why.devices, 1U);
}

std::size_t Habit::cheapest(std::span<const LaunchPlan> plans,
                            const std::function<double(const LaunchPlan&)>& gather) const {
  // What the current plan lacks although it ran last time, it will lack every time.
  const double horizon = onTrial_ ? 1 : std::max(launchesPerReplica, static_cast<double>(launches_));
  const double recurring = launches_ > 1 ? gather(plans[current_]) : 0;
  // So much is spent on this launch in any case, and only the rest is the price of a change.
  const double spent = onTrial_ ? 0 : recurring;
  std::vector<double> seconds;
  for (const LaunchPlan& plan : plans) {
    const bool recurs = launches_ > 1 && seconds.size() == current_;
    seconds.push_back(plan.seconds + (recurs ? recurring : std::max(0.0, gather(plan) - spent) / horizon));
  }
  const auto best = static_cast<std::size_t>(std::ranges::min_element(seconds) - seconds.begin());
  return launches_ == 1 || seconds[best] < clearGain * seconds[current_] ? best : current_;
}

std::size_t Habit::choose(std::span<const LaunchPlan> plans,
                          const std::function<double(const LaunchPlan&)>& gather, double spent) {
  const double cycle = spent - std::exchange(spent_, spent), cycleBefore = std::exchange(cycle_, cycle);
  ++launches_;
  const bool review = std::has_single_bit(launches_) && launches_ >= settledUntil_;
  if (plans.size() == 1 || (!review && !onTrial_)) return current_;

  const bool gained = cycle < clearGain * cycleBefore, lost = cycleBefore < clearGain * cycle;
  if (onTrial_ && (gained || lost)) {
    constexpr std::uint64_t respite = 8;
    settledUntil_ = respite * launches_;
    onTrial_ = false;
    return current_ = gained ? current_ : previous_;
  }
  previous_ = std::exchange(current_, cheapest(plans, gather));
  onTrial_ = current_ != previous_ && review && launches_ > 1;
  return current_;
}

}  // namespace adsm::partition
