// What happened when, as plain data of bounded size. It exists only while ADSM_TRACE is set.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace adsm::trace {

struct AllocationTag {
  std::uint32_t number = 0;  // from 1, in the order of allocation; 0 for memory that is not shared
  std::uint32_t site = 0;    // see sites.hpp
};

struct Track {
  enum class Kind : std::uint8_t { phases, thread, device, link };
  static constexpr std::int8_t host = -1;

  Kind kind = Kind::phases;
  std::int8_t from = 0, to = 0;  // a link's ends; both are the device of a device's track
  std::int32_t thread = 0;

  auto operator<=>(const Track&) const = default;
};

struct Event {
  static constexpr std::uint64_t untimed = UINT64_MAX;  // as a duration: `start` is when it was queued

  const char* name = nullptr;  // lasts as long as the process
  Track track;
  AllocationTag allocation;
  std::uint64_t start = 0, duration = 0;  // nanoseconds
  std::uint64_t amount = 0;               // a copy's bytes, a kernel's thread blocks, a fault's address
  std::uint64_t kernelsLeftOut = 0;       // on this device, since the last one that is shown
};

// Keeps the first events and the latest ones.
class Timeline {
 public:
  static constexpr std::uint64_t capacity = 1 << 18;

  Timeline();

  void add(const Event& event);  // from any thread, and in a signal handler
  void forEach(const std::function<void(const Event&)>& visit) const;
  std::uint64_t dropped() const { return added_ > capacity ? added_ - capacity : 0; }

 private:
  Event* events_;
  std::atomic<std::uint64_t> added_ = 0;
};

inline Timeline* timeline = nullptr;  // set once, before the runtime's first call returns

}  // namespace adsm::trace
