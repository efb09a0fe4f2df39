// adaptive: only footprints must move, and history moves them early.
//
// What a kernel only reads stays valid on the host, and what it does not touch is left alone; both follow
// from asking for nothing more. What it wholly overwrites is not sent. Faults open as much as the CPU seems
// about to use (sweeps.hpp). Behind a writer, blocks leave for the devices; ahead of a reader, they arrive.
#include <span>
#include <utility>

#include "protocols/adaptive/sweeps.hpp"
#include "protocols/protocols.hpp"

namespace adsm::protocols {
namespace {

constexpr std::uint64_t mostStridesAhead = 32;

std::span<const adsmRange> inside(adsmRanges ranges, adsmRange object) {
  const std::span all(ranges.ranges, ranges.count);
  return {std::ranges::partition_point(all, [&](adsmRange range) { return range.end <= object.begin; }),
          std::ranges::partition_point(all, [&](adsmRange range) { return range.begin < object.end; })};
}

// The part of an object that a launch needs, if that is in one piece, or nearly.
adsmRange neededBy(const adsmLaunchInfo& launch, adsmRange object) {
  adsmRange hull{object.end, object.begin};
  std::uint64_t touched = 0, overwritten = 0;
  for (const adsmLaunchPart& part : std::span(launch.parts, launch.partCount)) {
    for (const adsmRange range : inside(part.touched, object)) {
      hull = {std::min(hull.begin, range.begin), std::max(hull.end, range.end)};
      touched += sizeOf(range & object);
    }
  }
  for (const adsmRange range : inside(launch.overwritten, object)) overwritten += sizeOf(range & object);
  const std::uint64_t size = sizeOf(hull & object);
  return touched >= overwritten + size - size / 20 ? hull & object : adsmRange{};
}

struct Object {
  adsmRange range{};
  Sweeps reads, writes;

  bool touched = false;       // by the CPU
  bool launched = false;      // since then
  adsmRange needed{};         // by the first launch after the CPU last wrote
  bool rewrites = false;      // the CPU has come back to bytes that were sent early
  std::uint64_t guessed = 0;  // bytes that were sent before any launch, or would have been

  std::uint64_t launchesSinceRead = 0, period = 0;  // of launches that write it
  bool periodic = false, isFirstPeriod = false;
  std::uint64_t lastLaunch = 0;
  std::uint64_t fetched = 0;                  // behind the latest launch
  std::uint64_t read = 0, fetchedInVain = 0;  // so far
};

class Adaptive {
 public:
  explicit Adaptive(adsmMechanism* mechanism) : mechanism_(mechanism) {}

  void onAllocate(adsmRange range) { objects_[range.end].range = range; }

  void onFree(adsmRange range) {
    const auto object = objects_.find(range.end);
    if (object == objects_.end()) return;
    wrongGuesses_ += object->second.guessed;
    objects_.erase(object);
  }

  adsmRange onFault(const adsmFault* fault) {
    Object& object = objects_[fault->object.end];
    object.range = fault->object;
    object.touched = true;

    const std::uint64_t page = mechanism_->pageSize;
    const Sweeps::Guess guess =
        (fault->isWrite != 0 ? object.writes : object.reads)
            .onFault(*fault, page, bets_, fault->isWrite != 0 && object.lastLaunch != 0 ? 2 : 1);
    // First in the queue, so that the CPU waits for nothing else.
    mechanism_->fetch(mechanism_, guess.now & object.range);
    mechanism_->fetch(mechanism_, guess.next & object.range);
    // Two more strides for each one taken, until the lead is long enough.
    const std::uint64_t lead = std::min(guess.strides, mostStridesAhead);
    for (std::uint64_t ahead = std::max<std::uint64_t>(lead, 2) - 1; ahead <= lead; ++ahead) {
      const std::uint64_t first = (fault->address + ahead * guess.stride) / page * page;
      mechanism_->fetch(mechanism_, adsmRange{first, first + page} & object.range);
    }
    finishedWriting_ = fault->isWrite != 0 ? leftBehind(object, *guess.sweep, fault->address) : adsmRange{};
    return guess.now;
  }

  void afterFault() { mechanism_->send(mechanism_, std::exchange(finishedWriting_, {})); }

  void beforeLaunch(const adsmLaunchInfo* launch) { mechanism_->skip(mechanism_, launch->overwritten); }

  void afterLaunch(const adsmLaunchInfo* launch) {
    ++launches_;
    for (const adsmLaunchPart& part : std::span(launch->parts, launch->partCount)) {
      forEachObject(part.touched, [&](Object& object) { noteTaken(object, *launch); });
      forEachObject(part.written, [&](Object& object) { noteWritten(object); });
    }
  }

 private:
  // Whole blocks that a writer has passed, and that the next launch is likely to need.
  adsmRange leftBehind(Object& object, Sweep& sweep, std::uint64_t address) {
    if (object.writes.hasSent(address)) {
      object.rewrites = true;
      wrongGuesses_ += std::exchange(object.guessed, 0);
    }
    const std::uint64_t block = mechanism_->blockSize, base = object.range.begin;
    const adsmRange passed = sweep.between(0, sweep.now.reached - mechanism_->pageSize);
    const adsmRange blocks{base + (passed.begin - base + block - 1) / block * block,
                           base + (passed.end - base) / block * block};
    if (object.rewrites || sizeOf(blocks) <= sizeOf(sweep.sent)) return {};
    const std::uint64_t added = sizeOf(blocks) - sizeOf(std::exchange(sweep.sent, blocks));
    if (object.launched) return blocks & object.needed;
    object.guessed += added;
    return wrongGuesses_ <= slack(0) + rightGuesses_ ? blocks : adsmRange{};
  }

  void noteTaken(Object& object, const adsmLaunchInfo& launch) {
    if (!object.touched) return;
    if (object.writes.active()) {
      object.needed = neededBy(launch, object.range);
      (sizeOf(object.needed) != 0 ? rightGuesses_ : wrongGuesses_) += std::exchange(object.guessed, 0);
      object.writes.finish();
    }
    // Setting an array up in several passes says nothing about the steps that follow.
    if (!std::exchange(object.launched, true)) object.rewrites = false;
  }

  void noteWritten(Object& object) {
    if (std::exchange(object.lastLaunch, launches_) == launches_) return;
    std::uint64_t read = 0;
    if (object.reads.active()) {
      object.reads.finish();
      object.isFirstPeriod = object.period == 0;
      object.periodic = object.launchesSinceRead == object.period || object.isFirstPeriod;
      object.period = std::exchange(object.launchesSinceRead, 0);
      for (const Sweep& sweep : object.reads.finished()) read += sweep.now.reached;
    }
    const std::uint64_t inVain = object.fetched - std::min(object.fetched, read);
    bets_.place(std::min(inVain, bets_.available()));
    object.fetchedInVain += inVain;
    object.read += read;
    object.fetched = 0;
    for (Sweep& sweep : object.reads.finished()) sweep.staked = sweep.fetched = 0;
    if (++object.launchesSinceRead == object.period && object.periodic) fetchAsBefore(object);
  }

  // What the CPU has come for after just this many launches: twice in a row, or the only time so far.
  void fetchAsBefore(Object& object) {
    if (object.fetchedInVain > object.read / 40) return;
    for (Sweep& sweep : object.reads.finished()) {
      std::uint64_t bytes = sweep.now.reached;
      if (sweep.runs() < 2) {
        if (!object.isFirstPeriod || bytes <= mechanism_->pageSize) continue;
        if (bytes > bets_.available()) bytes = bets_.available() / hugePage * hugePage;
        if (bets_.place(bytes)) sweep.staked = bytes;
      }
      object.fetched += sweep.fetched = bytes;
      mechanism_->fetch(mechanism_, sweep.between(0, bytes) & object.range);
    }
  }

  template <typename Visit>
  void forEachObject(adsmRanges ranges, const Visit& visit) {
    for (const adsmRange range : std::span(ranges.ranges, ranges.count)) {
      auto next = objects_.upper_bound(range.begin);
      for (; next != objects_.end() && next->second.range.begin < range.end; ++next) visit(next->second);
    }
  }

  adsmMechanism* mechanism_;
  std::map<std::uint64_t, Object> objects_;  // by their end
  Bets bets_;
  adsmRange finishedWriting_{};
  std::uint64_t rightGuesses_ = 0, wrongGuesses_ = 0, launches_ = 0;
};

}  // namespace

constinit const adsmProtocol adaptive{
    .version = ADSM_PROTOCOL_VERSION,
    .name = "adaptive",
    .create = create<Adaptive>,
    .onAllocate = hook<&Adaptive::onAllocate>,
    .onFree = hook<&Adaptive::onFree>,
    .onFault = hook<&Adaptive::onFault>,
    .afterFault = hook<&Adaptive::afterFault>,
    .beforeLaunch = hook<&Adaptive::beforeLaunch>,
    .afterLaunch = hook<&Adaptive::afterLaunch>,
};

}  // namespace adsm::protocols
