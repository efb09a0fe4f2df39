// One rank's part of an array: shared memory of adsm, which is lent to the node while the host holds it.
#pragma once

#include <atomic>
#include <mutex>

#include "libadsm/ga/shape.hpp"

namespace adsm::ga {

class Segment {
 public:
  Segment(std::byte* data, long bytes, Gate& gate);  // takes over memory from adsmAlloc
  ~Segment();
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;

  std::byte* data() const { return data_; }
  long bytes() const { return bytes_; }
  const adsmMemoryHandle& handle() const { return handle_; }
  Gate& gate() const { return gate_; }
  std::byte* view() const { return view_; }  // for use inside the gate

  // Opens the gate as far as adsm allows. Any launch may close it again.
  void lend();
  // Wherever the data is, on any thread. Only the bytes concerned leave a device.
  void serve(const Action& action, const Shape& shape, Offsets list, std::byte* packed);

  // Call before the memory is written through `data`.
  void expose() { exposed_ = true; }
  bool isBlank() const { return !exposed_ && !gate_.wasWritten(); }  // all zeros, which no place holds yet

  struct Residence {
    long host = 0, devices = 0;  // the bytes that each holds
  };
  Residence residence() const;

  static bool anyHasMetADevice();
  static Segment* holding(const void* address);  // among this rank's; null if none

 private:
  static int onLoan(void* self, int access);
  bool serveOnHost(const Action& action, const Shape& shape, Offsets list, std::byte* packed);

  std::byte* data_;
  long bytes_;
  Gate& gate_;
  adsmMemoryHandle handle_{};
  std::byte* view_ = nullptr;
  std::mutex changing_;  // keeps updates behind a closed gate from each other, and the gate closed meanwhile
  std::atomic<bool> exposed_ = false;
  bool ending_ = false;
};

}  // namespace adsm::ga
