#include "libadsm/runtime/fork.hpp"

#include <cstring>

#include "libadsm/memory/faults.hpp"
#include "libadsm/memory/small_objects.hpp"
#include "os/futex.hpp"
#include "os/interpose/interpose.hpp"
#include "os/process.hpp"
#include "os/sparse_memory.hpp"

namespace adsm::runtime {
namespace {

using memory::Holders;
using memory::Region;

struct Snapshot {
  transfer::Lock lock;        // not held if the fork came from inside the runtime: a driver's own
  std::byte* copy = nullptr;  // as large as the arena; null if the child gets nothing
  RangeSet absent;            // pages of cudaMalloc memory, and those whose content is lost
};

Snapshot& snapshot = *new Snapshot;  // under the runtime's lock; a static destructor may fork

RangeSet notOnHost(const Region& region) {
  transfer::FenceSet downloads;
  region.uses.collect(memory::host, RangeSet(region.bytes), memory::Access::read, downloads);
  if (!downloads.empty() || region.kind != Region::Kind::shared) return RangeSet(region.bytes);
  return region.holders.where(region.bytes, [](Holders holders) { return !holders.has(memory::host); });
}

void fetchEverything(memory::Coherence& coherence, transfer::Lock& lock) {
  try {
    memory::waitUntilSettled(coherence, &lock, [&] {
      transfer::FenceSet downloads;
      coherence.directory().forEach(coherence.arena().range(), [&](Region& region) {
        if (region.kind != Region::Kind::shared) return;
        coherence.fetch(region, RangeSet(region.bytes));
        region.uses.collect(memory::host, RangeSet(region.bytes), memory::Access::read, downloads);
      });
      return downloads;
    });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the child is told if it touches what is missing
  }
}

void takeSnapshot(memory::Coherence& coherence) {
  memory::Arena& arena = coherence.arena();
  // Other threads' writes wait from here until the fork, so the copy is of the same moment as the rest.
  coherence.directory().forEach(
      arena.range(), [&](Region& region) { arena.allowAtMost(region.pages(), memory::Protection::read); });
  snapshot.copy = os::mapSparse(arena.range().size());
  if (snapshot.copy == nullptr) return;
  os::preferHugePages(snapshot.copy, arena.range().size());

  coherence.directory().forEach(arena.range(), [&](const Region& region) {
    const RangeSet missing = notOnHost(region);
    for (const Range range : missing) snapshot.absent.append(range.roundedOut(os::pageBytes()));
    const auto written = [](Holders holders) { return !holders.isNeverWritten(); };
    for (const Range range : region.holders.where(region.bytes, written) - missing) {
      std::memcpy(snapshot.copy + (range.begin - arena.range().begin),
                  pointerTo(range.begin + arena.viewOffset()), range.size());
    }
  });
}

}  // namespace

void beforeFork(Context& context) {
  if (os::isHeldByThisThread(context.mutex)) return memory::small::lockAll();
  const os::NoCancellation whileInside;
  transfer::Lock lock(context.mutex);
  if (!context.isForkedChild) {
    fetchEverything(context.coherence, lock);
    takeSnapshot(context.coherence);
  }
  snapshot.lock = std::move(lock);
  memory::small::lockAll();
}

void afterForkInParent(Context& context) {
  memory::small::unlockAll();
  const Snapshot taken = std::exchange(snapshot, {});
  if (taken.copy != nullptr) os::unmapSparse(taken.copy, context.coherence.arena().range().size());
}

void afterForkInChild(Context& context) {
  memory::small::unlockAll();
  const Snapshot taken = std::exchange(snapshot, {});
  if (std::exchange(context.isForkedChild, true)) return;
  os::setGuardedMemory(nullptr);
  memory::stopServingFaults();
  if (!taken.lock) return context.coherence.arena().disown();

  // Their destructors would call the driver. They stay in sight of leak checkers.
  [[maybe_unused]] static const void* volatile abandoned[2];
  abandoned[0] = context.machine.release();
  abandoned[1] = context.streams.release();
  context.outside = {};
  context.coherence.detach();
  if (taken.copy == nullptr) return context.coherence.arena().disown();
  context.coherence.arena().becomePrivate(taken.copy, taken.absent);
}

}  // namespace adsm::runtime
