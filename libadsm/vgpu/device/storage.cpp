#include "libadsm/vgpu/device/storage.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "libadsm/vgpu/device/failure.hpp"
#include "libadsm/vgpu/device/properties.hpp"
#include "os/process.hpp"

namespace adsm::vgpu::device {
namespace {

namespace backing = os::backing;

struct DeviceAddresses {
  std::mutex mutex;
  FreeRanges unused{backing::addressSpaceBytes() / (os::underThreadSanitizer() ? 8192 : 128), displacement()};
  std::uint64_t firstUsable = 0;  // a sanitizer's shadow may cover the lowest ones
};

DeviceAddresses& deviceAddresses() {
  static auto* addresses = new DeviceAddresses;  // work may outlive static destructors
  return *addresses;
}

// A page after each reservation stays unmapped, so that running off its end is noticed.
std::uint64_t withGuard(std::uint64_t bytes) {
  return bytes + os::pageBytes();
}

backing::Reserved reserveBothViews(std::uint64_t address, std::uint64_t bytes) {
  backing::Reserved result = backing::reserve(address, bytes);
  if (result != backing::Reserved::done) return result;
  result = backing::reserve(address + displacement(), bytes);
  if (result != backing::Reserved::done) backing::release(address, bytes);
  return result;
}

}  // namespace

std::uint64_t displacement() {
  // Under ThreadSanitizer, from the lowest of the ranges that it leaves to the start of the middle one.
  static const std::uint64_t bytes =
      backing::addressSpaceBytes() / 128 * (os::underThreadSanitizer() ? 85 : 44);
  return bytes;
}

std::uint64_t alignmentFor(std::uint64_t bytes) {
  return bytes >= properties::granularity ? properties::granularity : os::pageBytes();
}

void throwOutOfMappings() {
  throw Failure(CUDA_ERROR_OUT_OF_MEMORY, "the process has too many mappings (see vm.max_map_count)");
}

Reservation::Reservation(std::uint64_t bytes, std::uint64_t alignment) : bytes_(bytes) {
  DeviceAddresses& addresses = deviceAddresses();
  const std::lock_guard lock(addresses.mutex);
  const std::uint64_t stride = backing::addressSpaceBytes() / 2048;
  for (std::uint64_t from = addresses.firstUsable; std::max(bytes, alignment) < displacement();) {
    const std::optional<std::uint64_t> address = addresses.unused.take(withGuard(bytes), alignment, from);
    if (!address) break;
    const backing::Reserved result = reserveBothViews(*address, withGuard(bytes));
    if (result == backing::Reserved::done) {
      if (addresses.firstUsable == 0 && bytes <= stride) addresses.firstUsable = from;
      address_ = *address;
      return;
    }
    addresses.unused.give(*address, withGuard(bytes));
    if (result == backing::Reserved::overLimit) break;
    from = *address + stride;
  }
  throw Failure(CUDA_ERROR_OUT_OF_MEMORY,
                "no room for twice " + std::to_string(bytes) + " bytes of addresses (see ulimit -v)");
}

Reservation::~Reservation() {
  DeviceAddresses& addresses = deviceAddresses();
  const std::lock_guard lock(addresses.mutex);
  backing::release(address_, withGuard(bytes_));
  backing::release(address_ + displacement(), withGuard(bytes_));
  addresses.unused.give(address_, withGuard(bytes_));
}

Pages::Pages(Store& store, std::uint64_t bytes, std::uint8_t filling)
    : store(store), bytes(bytes), filling_(filling) {
  const std::lock_guard lock(store.mutex_);
  if (bytes > store.freeBytes()) {
    throw Failure(CUDA_ERROR_OUT_OF_MEMORY,
                  (store.device ? "virtual GPU " + std::to_string(*store.device) : "the host") + " has " +
                      std::to_string(store.freeBytes()) + " of " + std::to_string(store.capacity) +
                      " bytes free, and " + std::to_string(bytes) + " are asked for");
  }
  const std::optional<std::uint64_t> offset = store.offsets_.take(bytes, alignmentFor(bytes));
  if (!offset || !store.file_.grow(*offset + bytes)) {
    if (offset) store.offsets_.give(*offset, bytes);
    throw Failure(CUDA_ERROR_OUT_OF_MEMORY,
                  "cannot grow a virtual GPU's memory (see ulimit -f and ulimit -n)");
  }
  offset_ = *offset;
  store.used_ += bytes;
}

Pages::~Pages() {
  store.file_.discard(offset_, bytes);
  const std::lock_guard lock(store.mutex_);
  store.offsets_.give(offset_, bytes);
  store.used_ -= bytes;
}

void Pages::map(std::uint64_t address, os::Protection access) {
  const std::lock_guard lock(mutex_);
  prepared_ |= skipsWork;
  if (!store.file_.map(offset_, address, bytes, prepared_ ? access : os::Protection::readWrite))
    throwOutOfMappings();
  if (prepared_) return;
  prepared_ = true;
  backing::preferHugePages(address, bytes);
  if (filling_ != 0) std::memset(reinterpret_cast<void*>(address), filling_, bytes);
  if (access != os::Protection::readWrite && !backing::protect(address, bytes, access)) {
    backing::reserveAgain(address, bytes);
    throwOutOfMappings();
  }
}

}  // namespace adsm::vgpu::device
