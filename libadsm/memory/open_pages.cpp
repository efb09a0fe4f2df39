// The part of Coherence that serves the host without faults.
#include <cstring>
#include <utility>

#include "libadsm/memory/coherence.hpp"
#include "libadsm/memory/faults.hpp"
#include "libadsm/trace/cause.hpp"

namespace adsm::memory {

FenceSet Coherence::overwrite(Region& region, std::uint64_t address, std::span<const std::byte> content) {
  const Range range{address, address + content.size()};
  const RangeSet ranges(range);
  // Work on the devices' copies may go on: whatever replaces those is ordered after it.
  FenceSet conflicts;
  region.uses.collect(host, ranges, Access::write, conflicts);
  if (!conflicts.empty()) return conflicts;

  willOverwrite(region, ranges);
  std::memcpy(pointerTo(address + arena_.viewOffset()), content.data(), content.size());
  return {};
}

void Coherence::willOverwrite(Region& region, const RangeSet& ranges) {
  populate(region, ranges);
  noteHostWrite(region, ranges);
}

void Coherence::keepOpen(Range pages, Access access) {
  if (access == Access::write) return arena_.setFloor(pages, Protection::readWrite);
  for (const Range range : arena_.withFloor(RangeSet(pages), Protection::none))
    arena_.setFloor(range, Protection::read);
}

void Coherence::stopKeepingOpen(Range pages) {
  arena_.setFloor(pages, Protection::none);
  if (twins_) twins_->forget(pages);
}

void Coherence::detach() {
  machine_ = nullptr;
  directory_.forEachEvenIfFreed([](Region& region) {
    region.holders.assign(region.bytes, Holders::only(host));
    region.uses = {};
    region.loan = {};
    region.hasHostPages = true;
  });
}

void Coherence::deliverTwins(std::span<const Claim> claims) {
  RangeSet all;
  for (const Claim& claim : claims) all = all | unguarded(claim.touched);
  if (all.empty()) return;
  if (!twins_) twins_.emplace(*machine_, windows_, arena_.range(), *counters_);
  // One snapshot for all: each device's result is compared with it.
  twins_->snapshot(all);
  for (const Claim& claim : claims) twins_->deliver(claim.device, unguarded(claim.touched));
}

void Coherence::noteOpenPages(const Claim& claim, Fence done) {
  const bool twinned = twins_ && !unguarded(claim.touched).empty();
  const RangeSet stale = arena_.withFloor(claim.written, Protection::read);
  if (!twinned && stale.empty()) return;
  if (twinned) twins_->noteWork(claim.device, unguarded(claim.written), done);
  staleOpenPages_ = staleOpenPages_.value_or(RangeSet()) | stale;
  if (!inOperation_) endOperation(true);
}

void Coherence::endOperation(bool complete) {
  inOperation_ = false;
  const std::optional<RangeSet> stale = std::exchange(staleOpenPages_, std::nullopt);
  if (!stale) return;
  const trace::Because because(trace::cause::openPages);
  if (twins_ && !complete) twins_->abandon();
  // No fault would fetch what a kernel wrote to a page that stays readable.
  const auto update = [&] {
    FenceSet downloads;
    if (twins_) twins_->writeBack();
    directory_.forEach(*stale, [&](Region& region, const RangeSet& ranges) {
      fetch(region, ranges);
      region.uses.collect(host, ranges, Access::read, downloads);
    });
    return downloads;
  };
  waitUntilSettled(*this, nullptr, update);
}

}  // namespace adsm::memory
