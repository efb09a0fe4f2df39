#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "libadsm/cudart/status.hpp"

namespace adsm::cudart {

// What the front end knows about each live handle. Any thread may use it. Values leave by copy, so none is
// used or destroyed under the lock.
template <typename Handle, typename Value>
class Table {
 public:
  void set(Handle handle, Value value) {
    const std::lock_guard lock(mutex_);
    std::swap(values_[handle], value);
  }

  std::optional<Value> find(Handle handle) const {
    const std::lock_guard lock(mutex_);
    const auto entry = values_.find(handle);
    return entry != values_.end() ? std::optional(entry->second) : std::nullopt;
  }

  // Fails with `code` if the handle is not live.
  Value get(Handle handle, cudaError_t code = cudaErrorInvalidValue) const {
    std::optional<Value> value = find(handle);
    require(value.has_value(), code);
    return std::move(*value);
  }

  std::optional<Value> take(Handle handle) {
    const std::lock_guard lock(mutex_);
    auto entry = values_.extract(handle);
    return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
  }

  std::map<Handle, Value> takeAll() {
    const std::lock_guard lock(mutex_);
    return std::exchange(values_, {});
  }

 private:
  mutable std::mutex mutex_;
  std::map<Handle, Value> values_;
};

}  // namespace adsm::cudart
