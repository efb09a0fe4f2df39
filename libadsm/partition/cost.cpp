#include "libadsm/partition/cost.hpp"

namespace adsm::partition {
namespace {

constexpr double memoryBytesPerSecond = 1e12;
constexpr double instructionsPerSecond = 1e13;
constexpr double linkBytesPerSecond = 50e9;
constexpr double secondsPerSubLaunch = 8e-6;
constexpr double bytesPerCopyCall = 64e3;  // what a link moves while one more copy is set up

double computeSeconds(const LaunchPlan::Part& part) {
  return std::max(static_cast<double>(part.touched.bytes()) / memoryBytesPerSecond,
                  part.instructions / instructionsPerSecond);
}

}  // namespace

CostModel::CostModel(const LaunchPlan::Part& whole, const PlanRequest& request)
    : request_(request),
      wholeBytes_(static_cast<double>(whole.touched.bytes())),
      wholeSeconds_(computeSeconds(whole)) {}

// A footprint that is the whole arena says nothing about size.
bool CostModel::fitsOneDevice() const {
  return wholeBytes_ <= static_cast<double>(request_.deviceBytes) ||
         wholeBytes_ == static_cast<double>(request_.arena.size());
}

bool CostModel::couldGain() const {
  return wholeSeconds_ / request_.devices + secondsPerSubLaunch < wholeSeconds_;
}

// Bytes that more than one device needs, and the cost of scattered pieces.
double CostModel::extraBytes(const LaunchPlan& plan) const {
  double bytes = -wholeBytes_;
  for (const LaunchPlan::Part& part : plan.parts) {
    bytes += static_cast<double>(part.touched.bytes()) +
             bytesPerCopyCall * static_cast<double>(part.written.count());
  }
  return bytes - bytesPerCopyCall * static_cast<double>(plan.parts.size());
}

double CostModel::seconds(const LaunchPlan& plan) const {
  if (plan.parts.size() == 1) return wholeSeconds_;
  double slowest = 0;
  for (const LaunchPlan::Part& part : plan.parts) slowest = std::max(slowest, computeSeconds(part));
  const auto devices = static_cast<double>(plan.parts.size());
  return slowest + secondsPerSubLaunch * (devices - 1) +
         std::max(0.0, extraBytes(plan)) / devices / linkBytesPerSecond;
}

bool CostModel::spreadsBetter(const LaunchPlan& plan, const LaunchPlan& other) const {
  if (plan.parts.size() != other.parts.size()) return plan.parts.size() > other.parts.size();
  return extraBytes(plan) < extraBytes(other);
}

bool CostModel::isIdeal(const LaunchPlan& plan) const {
  constexpr double tolerance = 0.05;
  return static_cast<int>(plan.parts.size()) == request_.devices &&
         extraBytes(plan) <= tolerance * wholeBytes_;
}

}  // namespace adsm::partition
