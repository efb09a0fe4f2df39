// Copies between devices and host memory that is not pinned, through a ring of pinned buffers. Several
// threads fill or drain one buffer while the device works on another, where the driver's own staging has one
// thread. Used under the runtime's lock, which it keeps while it waits for a buffer.
#pragma once

#include <array>
#include <cstdint>

#include "libadsm/transfer/copy.hpp"
#include "os/thread_pool.hpp"

namespace adsm::transfer {

class Stager {
 public:
  explicit Stager(Machine& machine) : machine_(machine) {}

  // One side is on the host, and the copy is done with that side when this returns. It adds operations to the
  // queue, and may wait for those before them.
  void copy(Queue& queue, Side to, Side from, std::uint64_t width, std::uint64_t rows);

 private:
  struct Buffer {
    std::byte* memory = nullptr;
    std::uint64_t used = 0;
    FenceSet copies;
  };
  // Rows that fit in a buffer.
  struct Batch {
    Side to, from;
    std::uint64_t width, rows;
    std::byte* staged = nullptr;
    Fence done;
  };

  std::byte* take(const Device& device, std::uint64_t bytes);
  void drain(const Batch& batch);
  void copyOnHost(Side to, Side from, std::uint64_t width, std::uint64_t rows);

  Machine& machine_;
  std::array<Buffer, 3> ring_;
  std::size_t current_ = 0;
  os::ThreadPool* helpers_ = nullptr;
};

}  // namespace adsm::transfer
