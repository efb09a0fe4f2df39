// Decides how one launch is cut, and what memory each piece needs. A pure function: it touches no device.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "libadsm/partition/explanation.hpp"
#include "libadsm/partition/split_mode.hpp"
#include "libadsm/partition/strided_set.hpp"
#include "libadsm/partition/variant.hpp"
#include "libadsm/transfer/layout.hpp"

namespace adsm::partition {

struct DeviceModel {
  int index = 0;
  double speed = 1;  // as a fraction of the fastest device's
  std::uint64_t memoryBytes = UINT64_MAX;
  std::uint32_t peers = UINT32_MAX;  // bit i: its kernels can reach device i's memory
  std::uint32_t near = UINT32_MAX;   // bit i: device i hangs on the same NUMA node
  std::uint32_t linked = 0;          // bit i: a link of their own, such as NVLink, joins it to device i
  double fullBytesPerSecond = 1e12;  // of the fastest device's memory
};

struct Allocation {
  Range bytes;
  Layout layout;
  bool operator==(const Allocation&) const = default;
};

struct PlanRequest {
  const KernelForm* form = nullptr;
  analysis::LaunchValues values;
  bool cooperative = false;
  bool useFootprints = true;
  RangeSet alsoReads;  // by every thread block: constants and textures
  // The allocations with bytes in a range, in order. A plan holds for as long as the answers do.
  std::function<std::vector<Allocation>(Range)> allocationsIn;

  SplitMode mode = SplitMode::automatic;
  std::vector<DeviceModel> devices;  // by ascending index
  std::uint32_t hintedDevices = 0;   // a bit for each that the program would like it to keep to; 0: no hint
  std::uint64_t chunkBytes = std::uint64_t{2} << 20;
  bool outsideIsPortable = true;     // every device can reach the memory outside the arena that kernels use
  bool texturesArePortable = false;  // every device can be given those that the kernel uses

  std::optional<std::size_t> pipelined;  // the choice whose data passes through the host

  Range arena() const { return {values.arenaBegin, values.arenaEnd}; }
};

// What work does to one device's copies, in the arena.
struct Use {
  int device = 0;
  StridedSet touched;  // includes `written`
  StridedSet written;
};

struct LaunchPlan {
  // One launch of the driver. Those of one device run in order.
  struct Part : Use {
    analysis::Box box;
    std::vector<IterationRange> iterations;
    // The data of a round is brought when the round before it is queued, and may evict that one's.
    std::uint32_t round = 0;
    std::uint64_t threadBlocks = 0;  // its share of the grid's, for the counters
    double instructions = 0;
  };

  // Bytes that several parts write, each in a copy of its own. Afterwards the owner folds in the others'.
  struct Merge {
    Range bytes;
    Combiner combiner;
    int owner = 0;
    std::uint32_t others = 0;  // a bit for each device

    // How many of the others' copies lie side by side at the owner, for one kernel to fold in.
    std::uint64_t copiesAtOnce() const;
  };

  // An allocation whose blocks are dealt to the owners in turn, and that every part reaches where it is.
  struct Route {
    Range bytes;
    std::uint64_t blockBytes = 0;
    std::vector<Use> owners;
  };

  std::vector<Part> parts;  // by round
  std::vector<Merge> merges;
  std::vector<Route> routes;  // by slot of the variant's detours
  StridedSet overwritten;     // certainly written, and never read
  Variant variant;
  std::vector<Bounds> bounds;  // by slot of the variant's checks
  bool goesOutside = false;    // it may use memory outside the arena, which the directory cannot order

  // For a plan on one device: a bit for each device that would do as well as the one that its parts name.
  std::uint32_t standIns = 0;
  double seconds = 0;  // by the cost model, once its data is in place
  Explanation why;

  std::uint64_t scratchBytes(int device) const;  // for the twins that it keeps, and the copies that arrive
};

struct Plans {
  std::vector<LaunchPlan> choices;      // at least one; the best comes first, wherever the data may be
  bool fit = true;                      // in the devices' memory, all at once
  std::vector<std::uint64_t> pointers;  // that the kernel follows, and where its ranges start
};

Plans makePlans(const PlanRequest& request);

}  // namespace adsm::partition
