#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "libadsm/vgpu/device/failure.hpp"

namespace adsm::vgpu::device {

// No value is given out twice, so a stale handle, or one of another kind, is always noticed.
inline std::uint64_t newHandleValue() {
  static std::atomic<std::uint64_t> next = 0x1000;
  return next += 16;
}

// The live objects of one kind. Any thread may use it.
template <typename Handle, typename Object>
class HandleTable {
 public:
  explicit HandleTable(const char* kind, CUresult unknown = CUDA_ERROR_INVALID_HANDLE)
      : kind_(kind), unknown_(unknown) {}

  Handle add(std::shared_ptr<Object> object, std::uint64_t value = newHandleValue()) {
    const std::lock_guard lock(mutex_);
    return objects_.emplace(std::bit_cast<Handle>(value), std::move(object)).first->first;
  }

  std::shared_ptr<Object> at(Handle handle) {
    const std::lock_guard lock(mutex_);
    return find(handle)->second;
  }

  std::shared_ptr<Object> remove(Handle handle) {
    const std::lock_guard lock(mutex_);
    return std::move(objects_.extract(find(handle)).mapped());
  }

 private:
  auto find(Handle handle) {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) throw Failure(unknown_, std::string("no such ") + kind_);
    return found;
  }

  const char* kind_;
  CUresult unknown_;
  std::mutex mutex_;
  std::unordered_map<Handle, std::shared_ptr<Object>> objects_;
};

}  // namespace adsm::vgpu::device
