#include "libadsm/vgpu/model/topology.hpp"

#include <algorithm>
#include <cmath>

namespace adsm::vgpu::model {

// How long a stage would keep each resource busy. The busiest decides how long it takes.
class Topology::Load {
 public:
  void add(Resource& resource, double busy) {
    if (busy <= 0) return;
    auto found = std::ranges::find(busy_, &resource, &Stage::Demand::resource);
    if (found == busy_.end()) found = busy_.insert(found, {&resource, 0});
    atLeast(found->share += busy);
  }
  void atLeast(double duration) { duration_ = std::max(duration_, duration); }

  Stage stage(double latencyUs) && {
    for (Stage::Demand& demand : busy_) demand.share /= duration_;
    return {latencyUs * nsPerUs, duration_, std::move(busy_)};
  }

 private:
  double duration_ = 0;
  std::vector<Stage::Demand> busy_;
};

Topology::Topology(const Profile& profile, bool peerAccess) : profile_(profile), peerAccess_(peerAccess) {}

Resource& Topology::resource(Part part, unsigned number) {
  if (part == Part::down && profile_.copyEngines == 1) part = Part::up;
  return resources_[static_cast<std::size_t>(part) * host + number];
}

void Topology::addRoute(Load& load, unsigned from, unsigned to, double bytes) {
  const auto use = [&](Part part, unsigned gpu, double gpusEach, double bytesPerNs) {
    load.add(resource(part, gpu / static_cast<unsigned>(gpusEach)), bytes / bytesPerNs);
  };
  if (from == host) {
    use(Part::up, to, 1, profile_.uploadBytesPerNs);
    use(Part::uplinkUp, to, profile_.gpusPerUplink, profile_.uplinkBytesPerNs);
  } else if (to == host) {
    use(Part::down, from, 1, profile_.downloadBytesPerNs);
    use(Part::uplinkDown, from, profile_.gpusPerUplink, profile_.uplinkBytesPerNs);
  } else {
    use(Part::peerOut, from, 1, profile_.peerBytesPerNs);
    use(Part::peerIn, to, 1, profile_.peerBytesPerNs);
    const auto board = static_cast<unsigned>(profile_.gpusPerBoard);
    if (from / board == to / board) return;
    use(Part::boardOut, from, board, profile_.boardBytesPerNs);
    use(Part::boardIn, to, board, profile_.boardBytesPerNs);
  }
}

Stages Topology::stagesOf(const Transfer& transfer) {
  const auto bytes = static_cast<double>(transfer.bytes);
  const auto leg = [&](unsigned from, unsigned to) {
    Load load;
    if (from != to) {
      addRoute(load, from, to, bytes);
    } else if (from != host) {  // the driver does it with a kernel
      load.add(resource(Part::cores, to), (transfer.fills ? 1 : 2) * bytes / profile_.memoryBytesPerNs);
    }
    if (transfer.pageable || (from == host && to == host)) load.atLeast(bytes / profile_.pageableBytesPerNs);
    load.atLeast(static_cast<double>(transfer.rows) * profile_.copyRowNs);
    return std::move(load).stage(transfer.continuesBatch ? 0 : profile_.copyLatencyUs);
  };
  if (peerAccess_ || transfer.from == transfer.to || transfer.from == host || transfer.to == host)
    return {leg(transfer.from, transfer.to)};
  return {leg(transfer.from, host), leg(host, transfer.to)};
}

Stages Topology::stagesOf(unsigned gpu, const KernelWork& work) {
  const double multiprocessors = profile_.multiprocessors;
  const double computing = std::max(work.operations / profile_.operationsPerNs,
                                    work.doubleOperations / profile_.doubleOperationsPerNs);
  const double streaming = (work.bytesRead[gpu] + work.bytesWritten[gpu]) / profile_.memoryBytesPerNs;
  const double filled = std::min(1.0, work.threadsPerBlock / profile_.threadsToFill);  // by one thread block

  Load load;
  load.add(resource(Part::cores, gpu), std::max(computing, streaming));
  // The multiprocessor that gets most thread blocks ends last, and with few threads it is not kept busy.
  const double blocksEach = std::ceil(work.threadBlocks / multiprocessors);
  load.atLeast(computing * multiprocessors / work.threadBlocks * std::max(blocksEach, 1 / filled));
  load.atLeast(streaming * multiprocessors / (work.threadBlocks * filled));
  load.atLeast(work.operationsOfLongestBlock / profile_.operationsPerNs * multiprocessors / filled);
  for (unsigned place = 0; place <= host; ++place) {
    if (place == gpu) continue;
    addRoute(load, place, gpu, work.bytesRead[place]);
    addRoute(load, gpu, place, work.bytesWritten[place]);
  }
  return {std::move(load).stage(profile_.kernelLatencyUs)};
}

void Topology::forgetBefore(double time) {
  for (Resource& one : resources_) one.forgetBefore(time);
}

}  // namespace adsm::vgpu::model
