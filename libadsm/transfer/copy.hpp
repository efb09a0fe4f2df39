// One driver call for each shape of copy or fill. The device's context must be current.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <span>
#include <vector>

#include "libadsm/transfer/machine.hpp"
#include "libadsm/transfer/range.hpp"

namespace adsm::transfer {

enum class DeviceAddress : CUdeviceptr {};

// One side of a copy: rows that start `pitch` bytes apart.
struct Side {
  Side(const void* host, std::uint64_t rowPitch) : address(addressOf(host)), pitch(rowPitch), onHost(true) {}
  Side(DeviceAddress device, std::uint64_t rowPitch)
      : address(static_cast<CUdeviceptr>(device)), pitch(rowPitch), onHost(false) {}

  std::uint64_t address, pitch;
  bool onHost;
};

// At least one side is on the device.
void enqueueCopy(const Device& device, CUstream stream, Side to, Side from, std::uint64_t width,
                 std::uint64_t rows);
void enqueuePeerCopy(const Device& device, CUstream stream, Side to, const Device& peer, Side from,
                     std::uint64_t width, std::uint64_t rows);
void enqueueFill(const Device& device, CUstream stream, Side to, std::uint8_t value, std::uint64_t width,
                 std::uint64_t rows);

// Small copies that do not depend on each other, in one driver call. Their host sides must be pinned.
class CopyBatch {
 public:
  static constexpr std::uint64_t largestCopy = 256 << 10;  // a link moves this much in the time of one call
  static constexpr std::size_t fewestCopies = 4;

  void add(Side to, Side from, std::uint64_t width, std::uint64_t rows);
  void enqueue(const Device& device, CUstream stream);

 private:
  std::vector<CUdeviceptr> targets_, sources_;
  std::vector<std::size_t> sizes_;
};

// `count` ranges like `first`, `pitch` bytes apart.
struct Rows {
  Range first;
  std::uint64_t pitch = 0, count = 1;
};

// Groups ranges that repeat evenly, so that a column of a matrix is one copy. No group crosses a multiple of
// `border`, or has a gap that could hold an unmapped chunk.
std::vector<Rows> groupIntoRows(const RangeSet& ranges, std::uint64_t border);

}  // namespace adsm::transfer
