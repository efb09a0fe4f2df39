#pragma once

#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "libadsm/opencl/status.hpp"

namespace adsm::opencl {

// Where a clGet...Info call puts its result.
struct Answer {
  std::size_t capacity;
  void* destination;
  std::size_t* size;

  // The type is never deduced, since its size is part of the answer.
  template <typename Value>
  void as(const std::type_identity_t<Value>& value) const {
    list<Value>({&value, 1});
  }

  template <typename Value>
  void list(std::span<const std::type_identity_t<Value>> values) const {
    if (makeRoom(values.size_bytes()) && !values.empty())
      std::memcpy(destination, values.data(), values.size_bytes());
  }

  void text(std::string_view value) const {
    if (makeRoom(value.size() + 1))
      static_cast<char*>(destination)[value.copy(static_cast<char*>(destination), value.size())] = '\0';
  }

  // False if only the size is wanted.
  bool makeRoom(std::size_t bytes) const {
    require(destination == nullptr || bytes <= capacity);
    if (size != nullptr) *size = bytes;
    return destination != nullptr;
  }
};

}  // namespace adsm::opencl
