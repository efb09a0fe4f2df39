#include "libadsm/transfer/copy.hpp"

namespace adsm::transfer {
namespace {

constexpr std::uint64_t largestPitch = INT32_MAX;  // CU_DEVICE_ATTRIBUTE_MAX_PITCH on every GPU since Fermi

// The driver wants all of a rectangle's span mapped, and a wide gap between rows may hold a chunk that is
// not.
bool suitsRectangle(Side side, std::uint64_t width) {
  constexpr std::uint64_t widestGap = (std::uint64_t{2} << 20) - 1;
  return side.pitch <= largestPitch && (side.onHost || side.pitch - width <= widestGap);
}

CUresult copyRun(const driver::Driver& driver, CUstream stream, Side to, Side from, std::uint64_t bytes) {
  if (from.onHost) return driver.MemcpyHtoDAsync(to.address, pointerTo(from.address), bytes, stream);
  if (to.onHost) return driver.MemcpyDtoHAsync(pointerTo(to.address), from.address, bytes, stream);
  return driver.MemcpyDtoDAsync(to.address, from.address, bytes, stream);
}

template <typename Description>
Description rectangle(Side to, Side from, std::uint64_t width, std::uint64_t rows) {
  Description copy{};
  copy.srcMemoryType = from.onHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  copy.srcHost = pointerTo(from.address);
  copy.srcDevice = from.address;
  copy.srcPitch = from.pitch;
  copy.dstMemoryType = to.onHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  copy.dstHost = pointerTo(to.address);
  copy.dstDevice = to.address;
  copy.dstPitch = to.pitch;
  copy.WidthInBytes = width;
  copy.Height = rows;
  return copy;
}

template <typename Description>
Description flatBox(Side to, Side from, std::uint64_t width, std::uint64_t rows) {
  auto copy = rectangle<Description>(to, from, width, rows);
  copy.srcHeight = copy.dstHeight = rows;
  copy.Depth = 1;
  return copy;
}

}  // namespace

void enqueueCopy(const Device& device, CUstream stream, Side to, Side from, std::uint64_t width,
                 std::uint64_t rows) {
  const driver::Driver& driver = device.use();
  if (rows == 1 || !suitsRectangle(to, width) || !suitsRectangle(from, width)) {
    for (std::uint64_t row = 0; row < rows; ++row, to.address += to.pitch, from.address += from.pitch) {
      device.check(copyRun(driver, stream, to, from, width), "copy memory");
    }
    return;
  }
  if (to.onHost || from.onHost) {
    const auto copy = rectangle<CUDA_MEMCPY2D>(to, from, width, rows);
    return device.check(driver.Memcpy2DAsync(&copy, stream), "copy memory");
  }
  // Within a device, the 2-D call may refuse pitches that the driver did not choose.
  const auto copy = flatBox<CUDA_MEMCPY3D>(to, from, width, rows);
  device.check(driver.Memcpy3DAsync(&copy, stream), "copy memory");
}

void enqueuePeerCopy(const Device& device, CUstream stream, Side to, const Device& peer, Side from,
                     std::uint64_t width, std::uint64_t rows) {
  if (rows == 1) {
    device.submit("copy between devices", [=, &device, &peer](const driver::Driver& driver) {
      return driver.MemcpyPeerAsync(to.address, device.context(), from.address, peer.context(), width,
                                    stream);
    });
    return;
  }
  auto copy = flatBox<CUDA_MEMCPY3D_PEER>(to, from, width, rows);
  copy.srcContext = peer.context();
  copy.dstContext = device.context();
  device.submit("copy between devices", [copy, stream](const driver::Driver& driver) {
    return driver.Memcpy3DPeerAsync(&copy, stream);
  });
}

void enqueueFill(const Device& device, CUstream stream, Side to, std::uint8_t value, std::uint64_t width,
                 std::uint64_t rows) {
  const driver::Driver& driver = device.use();
  if (rows > 1 && suitsRectangle(to, width)) {
    return device.check(driver.MemsetD2D8Async(to.address, to.pitch, value, width, rows, stream),
                        "fill memory");
  }
  for (std::uint64_t row = 0; row < rows; ++row, to.address += to.pitch) {
    device.check(driver.MemsetD8Async(to.address, value, width, stream), "fill memory");
  }
}

void CopyBatch::add(Side to, Side from, std::uint64_t width, std::uint64_t rows) {
  for (std::uint64_t row = 0; row < rows; ++row) {
    targets_.push_back(to.address + row * to.pitch);
    sources_.push_back(from.address + row * from.pitch);
    sizes_.push_back(width);
  }
}

void CopyBatch::enqueue(const Device& device, CUstream stream) {
  if (sizes_.empty()) return;
  CUmemcpyAttributes attributes{.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  std::size_t firstCopy = 0;
  device.check(device.use().MemcpyBatchAsync(targets_.data(), sources_.data(), sizes_.data(), sizes_.size(),
                                             &attributes, &firstCopy, 1, stream),
               "copy memory");
}

std::vector<Rows> groupIntoRows(const RangeSet& ranges, std::uint64_t border) {
  std::vector<Rows> groups;
  const auto extends = [border](const Rows& group, Range piece) {
    constexpr std::uint64_t smallestChunk = std::uint64_t{2} << 20;
    return piece.size() == group.first.size() && piece.begin / border == group.first.begin / border &&
           (group.count == 1 ? piece.begin - group.first.end < smallestChunk
                             : piece.begin == group.first.begin + group.count * group.pitch);
  };
  for (Range rest : ranges) {
    while (!rest.empty()) {
      const Range piece = rest & Range{rest.begin, roundDown(rest.begin, border) + border};
      rest.begin = piece.end;
      if (groups.empty() || !extends(groups.back(), piece)) {
        groups.push_back({.first = piece});
      } else if (Rows& group = groups.back(); group.count++ == 1) {
        group.pitch = piece.begin - group.first.begin;
      }
    }
  }
  return groups;
}

}  // namespace adsm::transfer
