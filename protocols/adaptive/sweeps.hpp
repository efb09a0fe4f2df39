// Follows the CPU through one object from its faults alone, and guesses how far it will go.
//
// A guess that is too long moves bytes for nothing. So a sweep starts with single pages, never runs further
// ahead than a constant plus a twentieth of what has proved right, and closes in on where it ended last time.
// Where a long sweep is likely, it skips the first steps on a bet.
#pragma once

#include <adsm/protocol.h>

#include <algorithm>
#include <cstdint>

#include <map>
#include <vector>

namespace adsm::protocols {

inline constexpr std::uint64_t hugePage = std::uint64_t{2} << 20;

inline adsmRange operator&(adsmRange left, adsmRange right) {
  return {std::max(left.begin, right.begin), std::min(left.end, right.end)};
}

inline std::uint64_t sizeOf(adsmRange range) {
  return range.begin < range.end ? range.end - range.begin : 0;
}

// How far a guess may go beyond bytes that have proved right.
inline std::uint64_t slack(std::uint64_t proven) {
  return (std::uint64_t{6} << 20) + proven / 20;
}

// Bytes that are moved before there is evidence for them. What is lost stays at stake, so all objects
// together never waste more than the slack of half of what the CPU has proved to use.
class Bets {
 public:
  std::uint64_t available() const { return slack(proven_ / 2) - atStake_; }
  bool place(std::uint64_t bytes) {
    if (bytes > available()) return false;
    atStake_ += bytes;
    return true;
  }
  void win(std::uint64_t bytes) { atStake_ -= bytes; }
  void noteProven(std::uint64_t bytes) { proven_ += bytes; }

 private:
  std::uint64_t atStake_ = 0, proven_ = 0;
};

// A run of faults, each on the page after those that the one before opened. Distances are in whole pages'
// bytes from the origin.
struct Sweep {
  // The CPU stopped between these two distances.
  struct Extent {
    std::uint64_t reached = 0;  // the end of the latest faulting page
    std::uint64_t opened = 0;

    bool holds(std::uint64_t distance) const { return reached <= distance && distance <= opened; }
  };

  std::uint64_t origin = 0;  // the border of the first page that it leaves behind
  bool descending = false, wentUpwardsBefore = false;
  Extent now, earlier;
  Extent longer;                  // of a run before `earlier` that went beyond it
  std::uint64_t earlierRuns = 0;  // in a row, from this origin, that all ended within `earlier`
  adsmRange sent{};               // early, behind a writer
  std::uint64_t fetched = 0;      // before its first fault
  std::uint64_t staked = 0;       // until a fault beyond what was opened or fetched

  adsmRange between(std::uint64_t near, std::uint64_t far) const {
    return descending ? adsmRange{origin - far, origin - near} : adsmRange{origin + near, origin + far};
  }
  bool endedAsBefore() const { return earlier.reached <= now.reached && now.opened <= earlier.opened; }
  std::uint64_t runs() const { return endedAsBefore() ? earlierRuns + 1 : 1; }
};

// The reads, or the writes, of one object.
class Sweeps {
 public:
  struct Guess {
    adsmRange now{};            // to open
    adsmRange next{};           // likely to follow
    Sweep* sweep = nullptr;     // valid until the next call
    std::int64_t stride = 0;    // of a regular walk that skips pages
    std::uint64_t strides = 0;  // how often in a row it has been seen
  };

  // `crossings` is how often a byte that is opened for nothing would cross the bus.
  Guess onFault(const adsmFault& fault, std::uint64_t page, Bets& bets, std::uint64_t crossings);
  // A kernel has taken the object, so the CPU's next fault starts afresh.
  void finish();

  bool hasSent(std::uint64_t address) const {
    return std::ranges::any_of(current_, [&](const Sweep& sweep) {
      return sizeOf(sweep.sent & adsmRange{address, address + 1}) != 0;
    });
  }
  bool active() const { return !current_.empty(); }
  std::vector<Sweep>& finished() { return finished_; }

 private:
  Sweep* continued(adsmRange touched);
  Sweep& start(adsmRange touched);
  void retire(const Sweep& sweep);

  std::vector<Sweep> current_, finished_;
  Sweep::Extent typical_;                        // of the latest finished sweep that grew
  std::map<std::uint64_t, std::uint64_t> hits_;  // scattered faults, by block
  std::uint64_t lastAddress_ = 0, strides_ = 0;
  std::int64_t stride_ = 0;
};

}  // namespace adsm::protocols
