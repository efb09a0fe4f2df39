// The two things that device memory is made of: addresses and pages. Any thread may use either.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "libadsm/vgpu/device/free_ranges.hpp"
#include "os/backing.hpp"

namespace adsm::vgpu::device {

// The CPU finds device address A at A + displacement(). That is just over a third of the address space, so an
// ordinary host address, which lies in the top third, ends up outside it, and a low one in the empty middle.
std::uint64_t displacement();

// See adsmVirtualSkipWork. Pages then take no memory until they are touched.
inline std::atomic<bool> skipsWork = false;

// Device addresses. Each is reserved both as itself and displaced: the CPU cannot follow a device pointer,
// and no host pointer can ever reach device memory.
class Reservation {
 public:
  Reservation(std::uint64_t bytes, std::uint64_t alignment);  // throws if there is no room
  ~Reservation();
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  std::uint64_t address() const { return address_; }
  std::uint64_t bytes() const { return bytes_; }

 private:
  std::uint64_t address_ = 0, bytes_;
};

// The memory of one device, or the pinned memory of the host.
class Store {
 public:
  Store(std::optional<unsigned> device, std::uint64_t capacity) : device(device), capacity(capacity) {}
  std::uint64_t freeBytes() const { return capacity - used_; }

  const std::optional<unsigned> device;
  const std::uint64_t capacity;

 private:
  friend class Pages;
  std::mutex mutex_;
  os::backing::File file_;
  FreeRanges offsets_{0, std::uint64_t{1} << 62};
  std::atomic<std::uint64_t> used_ = 0;
};

class Pages {
 public:
  // `bytes` is a multiple of the page size. They read as `filling`. Throws if the store is full.
  Pages(Store& store, std::uint64_t bytes, std::uint8_t filling);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  // At a reserved address of the CPU.
  void map(std::uint64_t address, os::Protection access);

  Store& store;
  const std::uint64_t bytes;

 private:
  std::uint64_t offset_ = 0;
  std::uint8_t filling_;
  std::mutex mutex_;
  bool prepared_ = false;
};

std::uint64_t alignmentFor(std::uint64_t bytes);  // that lets huge pages back so many bytes
[[noreturn]] void throwOutOfMappings();

}  // namespace adsm::vgpu::device
