#pragma once

#include <utility>

namespace adsm::trace {

// Why a copy happens, in the words of the trace.
namespace cause {
inline constexpr const char* kernel = "a kernel needs it";
inline constexpr const char* fault = "the CPU touched it";
inline constexpr const char* sentEarly = "the protocol sent it";
inline constexpr const char* fetchedEarly = "the protocol fetched it";
inline constexpr const char* eviction = "evicted to make room";
inline constexpr const char* merge = "merging private copies";
inline constexpr const char* programCopy = "the program copies it";
inline constexpr const char* copyNeedsIt = "a copy or fill needs it";
inline constexpr const char* prefetch = "the program prefetches it";
inline constexpr const char* openPages = "its pages stay open to the CPU";
inline constexpr const char* texture = "a texture needs it";
inline constexpr const char* library = "a library or system call needs it";
}  // namespace cause

// Gives the cause of the copies that this thread queues while it lives.
class Because {
 public:
  explicit Because(const char* cause) : outer_(std::exchange(innermost(), cause)) {}
  ~Because() { innermost() = outer_; }
  Because(const Because&) = delete;
  Because& operator=(const Because&) = delete;

  static const char* current() { return innermost(); }

 private:
  static const char*& innermost() {
    static thread_local const char* cause = cause::library;
    return cause;
  }

  const char* outer_;
};

}  // namespace adsm::trace
