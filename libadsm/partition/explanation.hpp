// Why a plan is as it is. Plain data, for `adsm explain` and for tests.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "libadsm/ptx/dim3.hpp"
#include "libadsm/ptx/ir.hpp"

namespace adsm::partition {

// The last rung of the ladder that a plan needs (docs/splitting.md).
enum class Rung : std::uint8_t { disjoint, remote, merged, privatised, oneDevice };

struct Explanation {
  Rung rung = Rung::oneDevice;
  ptx::Dim3 tiles;           // into how many pieces each axis of the grid is cut
  bool byIteration = false;  // instead, each device runs the whole grid for a range of its loop's iterations
  std::uint32_t devices = 1;

  // What the split costs, beside bringing each byte to one device.
  std::uint64_t replicatedBytes = 0;  // further copies, such as halos; they move only when they are stale
  std::uint64_t remoteBytes = 0;      // an estimate of what kernels read and write in other devices' memory
  std::uint64_t mergedBytes = 0;      // private copies that go to their owners after each launch

  // On one device: the cause, such as "its thread blocks may talk to each other through this atomic", and the
  // instruction of the original module that it speaks of, if any.
  std::string obstacle;
  std::optional<ptx::Site> site;
};

}  // namespace adsm::partition
