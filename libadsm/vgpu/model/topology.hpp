// What a copy or a kernel asks of the modelled machine.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "libadsm/vgpu/model/profile.hpp"
#include "libadsm/vgpu/model/resources.hpp"

namespace adsm::vgpu::model {

// A place is a GPU's number, or this.
inline constexpr unsigned host = 16;

struct Transfer {
  unsigned from = host, to = host;
  std::uint64_t bytes = 0, rows = 1;
  bool pageable = false;
  bool continuesBatch = false;
  bool fills = false;  // it reads nothing
};

struct KernelWork {
  double threadBlocks = 1, threadsPerBlock = 1;
  // Of whole warps, in threads: a lane that idles takes its time too.
  double operations = 0, doubleOperations = 0, operationsOfLongestBlock = 0;
  std::array<double, host + 1> bytesRead{}, bytesWritten{};  // past the caches, by place
};

using Stages = std::vector<Stage>;

// Not safe for several threads, but for the const functions.
class Topology {
 public:
  // Without `peerAccess`, copies between GPUs pass through the host.
  Topology(const Profile& profile, bool peerAccess);

  Stages stagesOf(const Transfer& transfer);
  Stages stagesOf(unsigned gpu, const KernelWork& work);
  void forgetBefore(double time);

 private:
  enum class Part : std::uint8_t {
    cores,
    up,
    down,
    peerIn,
    peerOut,
    uplinkUp,
    uplinkDown,
    boardIn,
    boardOut
  };
  static constexpr std::size_t parts = 9;
  class Load;

  Resource& resource(Part part, unsigned number);
  void addRoute(Load& load, unsigned from, unsigned to, double bytes);

  const Profile profile_;
  const bool peerAccess_;
  std::array<Resource, parts * host> resources_;
};

}  // namespace adsm::vgpu::model
