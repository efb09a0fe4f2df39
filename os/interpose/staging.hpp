// Stand-ins for buffers in shared memory, for the length of one system call. The kernel never sees an address
// that may be protected, so a call may block for as long as it likes while other threads launch.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "os/interpose/interpose.hpp"

namespace adsm::os {

extern std::atomic<const GuardedMemory*> guardedMemory;

inline bool isGuarded(const void* pointer) {
  const GuardedMemory* memory = guardedMemory.load(std::memory_order_acquire);
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  return memory != nullptr && memory->begin <= address && address < memory->end;
}

// Each `in`, `out` and `inOut` returns its argument if no shared memory is involved, and then costs a test or
// two. If memory runs out they return it too, and the kernel may report EFAULT.
class Staging {
 public:
  Staging() = default;
  ~Staging() {
    if (blocks_ != nullptr) release();
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  // ---- What the kernel reads
  const void* in(const void* from, std::size_t bytes) { return isGuarded(from) ? copyOf(from, bytes) : from; }
  const char* in(const char* text);
  const timespec* in(const timespec* time) { return static_cast<const timespec*>(in(time, sizeof *time)); }
  const iovec* in(const iovec* pieces, int count) { return vectors(pieces, count, false); }
  const msghdr* in(const msghdr* message);
  mmsghdr* in(mmsghdr* messages, unsigned count) { return batch(messages, count, false); }

  // ---- What it fills from the front, as far as the call's result says. At most one of these in a call.
  void* out(void* to, std::size_t bytes) { return isGuarded(to) ? receiver(to, bytes, 0) : to; }
  const iovec* out(const iovec* pieces, int count) { return vectors(pieces, count, true); }
  msghdr* out(msghdr* message);
  mmsghdr* out(mmsghdr* messages, unsigned count) { return batch(messages, count, true); }
  // With MSG_TRUNC, a stream socket counts bytes that it has not stored.
  Staging& receiving(int flags) {
    prefilled_ = (flags & MSG_TRUNC) != 0;
    return *this;
  }

  // ---- What it may change anywhere
  template <typename Value>
  Value* inOut(Value* value) {
    return isGuarded(value) ? static_cast<Value*>(changeable(value, sizeof *value)) : value;
  }
  void* peer(void* address, const socklen_t* bytes) {
    return isGuarded(address) && bytes != nullptr ? changeable(address, *bytes) : address;
  }

  // Takes the call's result, and puts what the kernel wrote where the program asked for it.
  template <typename Result>
  Result finish(Result result) {
    if (returns_ != nullptr) deliver(result);
    return result;
  }

  // Private memory, as far from a page's start as `like` is, for O_DIRECT. Null if there is none.
  void* scratch(std::size_t bytes, const void* like = nullptr);

 private:
  struct Block;
  struct Return;

  const void* copyOf(const void* from, std::size_t bytes);
  void* receiver(void* to, std::size_t bytes, std::size_t offset);
  void* changeable(void* value, std::size_t bytes);
  void giveBack(void* to, const void* from, std::size_t bytes);
  const iovec* vectors(const iovec* pieces, std::size_t count, bool filled);
  void stageMessage(msghdr& copy, msghdr* filled);
  mmsghdr* batch(mmsghdr* messages, unsigned count, bool filled);
  void deliver(std::int64_t result);
  void release();

  Block* blocks_ = nullptr;
  Return* returns_ = nullptr;
  const mmsghdr* batch_ = nullptr;  // in a call with many messages, its copy of them
  std::int64_t message_ = 0;        // and the one that is being staged
  bool prefilled_ = false;
};

}  // namespace adsm::os
