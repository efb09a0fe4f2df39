// What the ranks of a node know of each other's memory. These lie in memory that they share.
#pragma once

#include <adsm/adsm.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "libadsm/ga/patience.hpp"

namespace adsm::ga {

// Guards one segment's host copy, which adsm has lent or taken back (adsmLend). adsm waits for those who are
// inside with its lock held, so they must not call it, or touch memory that may fault.
class alignas(64) Gate {
 public:
  bool allows(adsmAccess_t access) const { return (state_.load(std::memory_order_relaxed) & access) != 0; }
  bool wasWritten() const { return written_; }

  // `access` is either read or write.
  bool enter(adsmAccess_t access) {
    if (!allows(access)) return false;
    if ((state_.fetch_add(oneGuest, std::memory_order_acquire) & access) == 0) {
      leave();
      return false;
    }
    if (access == adsmAccessWrite && !written_.load(std::memory_order_relaxed)) written_ = true;
    return true;
  }
  void leave() { state_.fetch_sub(oneGuest, std::memory_order_release); }

  void open(adsmAccess_t access) { state_ |= access; }
  // True if anyone has written since it opened.
  bool close() {
    state_ &= ~std::uint32_t{adsmAccessReadWrite};
    for (Patience patience; state_ != 0;) patience.pause();
    return written_.exchange(false);
  }

  // Accumulates and increments hold the lock of the stripe that they are in.
  static constexpr long stripeBytes = 32 << 10;
  void lock(long stripe) {
    std::atomic<bool>& taken = locks_[stripe % locks_.size()];
    if (taken.exchange(true, std::memory_order_acquire)) waitFor(taken);
  }
  void unlock(long stripe) { locks_[stripe % locks_.size()].store(false, std::memory_order_release); }

 private:
  static constexpr std::uint32_t oneGuest = adsmAccessReadWrite + 1;

  [[gnu::noinline]] static void waitFor(std::atomic<bool>& taken) {
    constexpr int spins = 1000;  // about what a stripe takes
    Patience patience(std::chrono::microseconds(500));
    for (long tries = 0; taken.load(std::memory_order_relaxed) || taken.exchange(true); ++tries) {
      if (tries > spins) patience.pause();
    }
  }

  std::atomic<std::uint32_t> state_ = 0;
  std::atomic<bool> written_ = false;
  std::array<std::atomic<bool>, 32> locks_{};
};

// Wakes a rank's server for a message from its own node, so that it need not poll for those.
struct alignas(64) Doorbell {
  std::atomic<std::uint32_t> rung = 0;
  std::atomic<std::uint32_t> attendants = 0;  // the program's threads that are serving while they wait
};

// Counts one rank's signals to another, for barriers.
struct Signal {
  std::atomic<std::uint32_t> count = 0;
  std::atomic<bool> isAwaitedAsleep = false;
};

inline constexpr int mostArrays = 32768, mostNeighbours = 4096;

struct Lobby {
  Doorbell doorbell;
  std::array<Signal, mostNeighbours> signals;  // by the sender's place on the node
  std::array<Gate, mostArrays> gates;
};

}  // namespace adsm::ga
