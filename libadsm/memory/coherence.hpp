// The mechanism of coherence: it protects, copies and orders, and keeps the directory true. It has no policy.
// Used under the runtime's lock. It queues work and returns, but for the waits that docs/architecture.md
// lists.
#pragma once

#include <list>
#include <optional>
#include <span>
#include <vector>

#include "libadsm/memory/arena.hpp"
#include "libadsm/memory/claim.hpp"
#include "libadsm/memory/region.hpp"
#include "libadsm/memory/twins.hpp"
#include "libadsm/memory/window.hpp"
#include "libadsm/transfer/copy_engine.hpp"
#include "libadsm/transfer/counters.hpp"

namespace adsm::memory {

using Conflicts = boost::container::small_vector<FenceSet, 1>;

class Coherence {
 public:
  // Kernels read a little outside their arrays and discard the value, so that much may be mapped around a
  // region.
  static constexpr std::uint64_t overhang = std::uint64_t{2} << 20;

  explicit Coherence(std::uint64_t blockBytes) : blockBytes_(roundUp(blockBytes, os::pageBytes())) {}

  // Until then the host holds everything. Arrays from `spreadFrom` bytes up are likely to be split.
  void attach(transfer::Machine& machine, std::uint64_t spreadFrom, Counters& counters);
  void detach();  // in a forked child, where the host holds everything for good
  transfer::Machine* machine() const { return machine_; }
  Arena& arena() { return arena_; }
  Directory& directory() { return directory_; }
  Window& window(int device) { return windows_[device]; }
  transfer::CopyEngine& engine() { return *engine_; }
  std::uint64_t blockBytes() const { return blockBytes_; }
  Range blocksOf(const Region& region, Range range) const;

  // ---- Device work: prepare, queue each claim's operation after its fences, and commit it.

  // Brings each claim's bytes to its device, but for `skipped`. Of two claims that write the same byte, the
  // one that is committed last keeps it. If this throws, or no commit follows, nothing is lost.
  Conflicts prepare(std::span<const Claim> claims, const RangeSet& skipped);
  void commit(const Claim& claim, Fence done, bool signalling = false);
  // Runs something that commits several claims. Pages that are kept open get only its final result.
  template <typename Operation>
  void asOneOperation(const Operation& operation) {
    inOperation_ = true;
    try {
      operation();
    } catch (...) {
      endOperation(false);
      throw;
    }
    endOperation(true);
  }

  // Cuts a range of one region by the device that holds each piece, or else should.
  std::vector<std::pair<int, Range>> placement(const Region& region, Range range) const;
  // `among` has a bit for each device that will do, and `preferred` wins a tie.
  int deviceHoldingMost(const RangeSet& ranges, std::uint32_t among = UINT32_MAX, int preferred = 0);
  int deviceHoldingMost(const Claim& claim, std::uint32_t among, int preferred) {
    return isInPlace(claim) ? claim.device : deviceHoldingMost(claim.touched, among, preferred);
  }

  // Roughly: what it must upload, and what it writes that the host has used and so may come back for.
  std::uint64_t bytesThroughHost(const Claim& claim);

  // Runs something that has the driver allocate on a device, evicting for as long as memory is what it lacks.
  // Not between `prepare` and `commit`.
  template <typename Allocate>
  auto withRoom(int device, const Allocate& allocate) {
    while (true) {
      try {
        return allocate();
      } catch (const Error& error) {
        if (error.driverResult() != CUDA_ERROR_OUT_OF_MEMORY || !makeRoom(device)) throw;
      }
    }
  }

  // Ranges of the first device that foreign code has addresses in. They are never evicted.
  std::list<Range>& held() { return held_; }
  // Called with all devices idle, before anything is evicted.
  std::function<void()> reclaimFreed;

  // ---- The host

  // Opens pages to the program if it can do so now. If not, queues the downloads and returns what to wait
  // for.
  FenceSet open(Region& region, Range pages, Access access);
  // Like `open`, for bytes that are replaced whole: nothing is fetched, and no page opens.
  FenceSet overwrite(Region& region, std::uint64_t address, std::span<const std::byte> content);
  // Makes the host the only holder of bytes that no queued copy uses there. The caller then fills them.
  void willOverwrite(Region& region, const RangeSet& ranges);
  // Pages that have just been opened stay so. Device work that conflicts with that is waited for at its
  // commit.
  void keepOpen(Range pages, Access access);
  void stopKeepingOpen(Range pages);
  // For a region that nothing has used yet.
  void initialise(Region& region, std::span<const std::byte> content);

  // Grants what the region allows with nothing moved or waited for. Device work recalls it.
  void lend(Region& region, adsmLoanCallback change, void* user);
  void recall(Region& region);

  // ---- The requests of adsm/protocol.h, for a range inside the region

  void send(Region& region, Range range);
  void closeForSending(const Region& region, Range range);  // the change of protection that `send` makes
  void fetch(Region& region, const RangeSet& ranges);
  void invalidateHost(Region& region, Range range);
  void invalidateDevices(Region& region, Range range);

 private:
  RangeSet unguarded(const RangeSet& ranges) const { return arena_.withFloor(ranges, Protection::readWrite); }
  void deliverTwins(std::span<const Claim> claims);
  void noteOpenPages(const Claim& claim, Fence done);
  void endOperation(bool complete);
  void recallFor(const Claim::Notes::Piece& piece);
  void noteHostWrite(Region& region, const RangeSet& ranges);
  Claim::Notes& notesOn(const Claim& claim);
  bool isInPlace(const Claim& claim);
  void bring(std::span<const Claim> claims, const RangeSet& skipped);
  RangeSet chunksFor(const Claim& claim);
  void back(int device, const RangeSet& chunks);
  RangeSet heldChunks(int device) const;
  bool makeRoom(int device);
  void writeBack(int device, const RangeSet& chunks);
  FenceSet usersOf(int device, const RangeSet& chunks);
  void evict(int device, const RangeSet& chunks);
  bool deliver(Region& region, int device, const RangeSet& ranges, const RangeSet& skipped);
  void copy(Region& region, Place to, Place from, const RangeSet& ranges);
  void populate(Region& region, const RangeSet& ranges);
  void restrictHost(const Region& region, const RangeSet& ranges, Protection most);

  std::uint64_t blockBytes_;
  std::uint64_t spreadFrom_ = 0;
  Arena arena_;
  Directory directory_;
  transfer::Machine* machine_ = nullptr;
  std::vector<Window> windows_;
  std::optional<transfer::CopyEngine> engine_;
  std::list<Range> held_;
  Counters* counters_ = nullptr;
  bool inOperation_ = false;
  std::optional<RangeSet> staleOpenPages_;  // present while work on open pages has not been waited for
  std::optional<Twins> twins_;              // from the first work on unguarded pages
};

}  // namespace adsm::memory
