#include "libadsm/transfer/stager.hpp"

#include <atomic>
#include <cstring>
#include <optional>
#include <utility>

#include "os/machine.hpp"
#include "os/processor.hpp"

namespace adsm::transfer {
namespace {

constexpr std::uint64_t bufferBytes = std::uint64_t{8} << 20;
constexpr std::uint64_t bytesPerTurn = 256 << 10;  // of one thread: about as long as waking it takes
constexpr unsigned mostThreads = 8;                // enough to fill a PCIe 5 link
constexpr std::uint64_t cacheLine = 64;

Side advanced(Side side, std::uint64_t rows, std::uint64_t bytes) {
  side.address += rows * side.pitch + bytes;
  return side;
}

}  // namespace

void Stager::copy(Queue& queue, Side to, Side from, std::uint64_t width, std::uint64_t rows) {
  // The first batches are small, so that the link starts early.
  std::uint64_t batchBytes = 4 * bytesPerTurn;
  std::optional<Batch> arriving;
  for (std::uint64_t row = 0, column = 0; row < rows; batchBytes = std::min(2 * batchBytes, bufferBytes)) {
    Batch batch{advanced(to, row, column), advanced(from, row, column), std::min(width - column, batchBytes),
                column == 0 ? std::clamp<std::uint64_t>(batchBytes / width, 1, rows - row) : 1};
    column = (column + batch.width) % width;
    if (column == 0) row += batch.rows;

    batch.staged = take(queue.device(), batch.width * batch.rows);
    const Side staged(batch.staged, batch.width);
    if (from.onHost) copyOnHost(staged, batch.from, batch.width, batch.rows);
    enqueueCopy(queue.device(), queue.begin({}), from.onHost ? batch.to : staged,
                from.onHost ? staged : batch.from, batch.width, batch.rows);
    batch.done = queue.end();
    ring_[current_].copies.add(batch.done);
    if (arriving) drain(*arriving);
    if (to.onHost) arriving = batch;
  }
  if (arriving) drain(*arriving);
}

std::byte* Stager::take(const Device& device, std::uint64_t bytes) {
  if (ring_[current_].used + bytes > bufferBytes) {
    Buffer& next = ring_[(current_ + 1) % ring_.size()];
    machine_.wait(next.copies, nullptr);
    next.used = 0;
    current_ = &next - ring_.data();
  }
  Buffer& buffer = ring_[current_];
  if (buffer.memory == nullptr) {
    void* memory = nullptr;
    device.check(device.use().MemHostAlloc(&memory, bufferBytes, CU_MEMHOSTALLOC_PORTABLE),
                 "allocate pinned memory");
    buffer.memory = static_cast<std::byte*>(memory);
  }
  return buffer.memory + std::exchange(buffer.used, roundUp(buffer.used + bytes, cacheLine));
}

void Stager::drain(const Batch& batch) {
  FenceSet done;
  done.add(batch.done);
  machine_.wait(done, nullptr);
  copyOnHost(batch.to, {batch.staged, batch.width}, batch.width, batch.rows);
}

void Stager::copyOnHost(Side to, Side from, std::uint64_t width, std::uint64_t rows) {
  const std::uint64_t bytes = width * rows;
  driver::clock::charge(adsmVirtualStaged, bytes);
  std::atomic<std::uint64_t> taken = 0;
  const auto work = [&] {
    for (std::uint64_t done = 0; (done = taken.fetch_add(bytesPerTurn)) < bytes;) {
      for (const std::uint64_t end = std::min(bytes, done + bytesPerTurn); done < end;) {
        const std::uint64_t row = done / width, column = done % width,
                            run = std::min(width - column, end - done);
        std::memcpy(pointerTo(advanced(to, row, column).address),
                    pointerTo(advanced(from, row, column).address), run);
        done += run;
      }
    }
  };
  if (bytes < 4 * bytesPerTurn) return work();
  if (helpers_ == nullptr) {
    helpers_ = new os::ThreadPool("adsm-staging", std::min(os::usableProcessors(), mostThreads) - 1,
                                  [card = std::string(machine_[0].info().pciBusId)] { os::runNear(card); });
  }
  helpers_->run(bytes / bytesPerTurn, work);
}

}  // namespace adsm::transfer
