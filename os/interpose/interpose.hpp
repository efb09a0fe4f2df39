// What joins the interposed calls of libc (calls.def) to the runtime.
#pragma once

#include <cstddef>
#include <cstdint>

namespace adsm::os {

// Copies and fills from this size up are offered to the runtime. Smaller ones fault like any other access.
inline constexpr std::size_t bulkBytes = 256 << 10;

// Any thread may call these, and none throws. One that declines leaves the work to the CPU and its faults.
struct GuardedMemory {
  std::uintptr_t begin = 0, end = 0;  // only these addresses are ever protected

  // The same bytes, up to date, at an address that is never protected; or null.
  const void* (*view)(const void* pointer, std::size_t bytes) = nullptr;
  bool (*copy)(void* to, const void* from, std::size_t bytes) = nullptr;  // which do not overlap
  bool (*fill)(void* to, int value, std::size_t bytes) = nullptr;
  // A hint: this part of a long read is complete.
  void (*arrived)(const void* pointer, std::size_t bytes) = nullptr;
  // Keeps the bytes writable. If it returns true, that lasts until `letGo`.
  bool (*hold)(const void* pointer, std::size_t bytes) = nullptr;
  void (*letGo)(const void* pointer) = nullptr;
};

// `memory` must last until the process ends. Null: there is none.
void setGuardedMemory(const GuardedMemory* memory);
bool mayBeGuarded(const void* pointer, std::size_t bytes);

// Where libadsm comes after libc in the loader's search (it was opened with dlopen, or only another library
// needs it), binds the calls of the objects loaded so far to it. Cheap when there is nothing new.
void interposeOnLoadedObjects();

}  // namespace adsm::os
