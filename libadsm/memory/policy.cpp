#include "libadsm/memory/policy.hpp"

#include <cmath>
#include <cstddef>
#include <utility>

namespace adsm::memory {
namespace {

adsmRange toPublic(Range range) {
  return {range.begin, range.end};
}

adsmRanges toPublic(const RangeSet& ranges) {
  static_assert(sizeof(Range) == sizeof(adsmRange) && offsetof(Range, end) == offsetof(adsmRange, end));
  return {reinterpret_cast<const adsmRange*>(ranges.begin()), ranges.count()};
}

// A launch is cut between thread blocks, which is seldom just where its array was guessed to be. So about 32
// rows of a square matrix on each side of a guessed border wait for the launch, and then move only once.
void sendRange(Coherence& coherence, Region& region, Range range) {
  const std::uint64_t bytes = region.bytes.size();
  const auto rows = static_cast<std::uint64_t>(64 * std::sqrt(static_cast<double>(bytes)));
  const std::uint64_t margin = std::min(std::max(rows, bytes / 256), bytes / 32);
  RangeSet doubtful;
  if (coherence.machine() != nullptr && coherence.machine()->size() > 1) {
    for (const auto& [device, piece] : coherence.placement(region, range.widened(margin) & region.bytes)) {
      const bool isBorder = piece.begin > std::max(range.begin - margin, region.bytes.begin);
      if (isBorder && region.homes.at(piece.begin) == Region::noHome)
        doubtful.append(Range{piece.begin, piece.begin}.widened(margin));
    }
  }
  for (const Range sure : RangeSet(range) - doubtful) coherence.send(region, sure);
}

void fetchRange(Coherence& coherence, Region& region, Range range) {
  coherence.fetch(region, RangeSet(range));
}

void invalidateHostRange(Coherence& coherence, Region& region, Range range) {
  coherence.invalidateHost(region, range);
}

void invalidateDeviceRange(Coherence& coherence, Region& region, Range range) {
  coherence.invalidateDevices(region, range);
}

void openRange(Coherence& coherence, Region& region, Range range) {
  if (region.holders.where(range, [](Holders holders) { return !holders.isNeverWritten(); }).empty()) return;
  coherence.open(region, range.roundedOut(os::pageBytes()), Access::write);
}

}  // namespace

template <void (*request)(Coherence&, Region&, Range)>
void Policy::forEachRegion(adsmMechanism* mechanism, adsmRange range) noexcept {
  Policy& policy = *static_cast<Policy*>(mechanism);
  try {
    const Range asked{range.begin, range.end};
    policy.coherence_.directory().forEach(
        asked, [&](Region& region) { request(policy.coherence_, region, asked & region.bytes); });
  } catch (...) {
    if (!policy.failure_) policy.failure_ = std::current_exception();
  }
}

Policy::Policy(const adsmProtocol& protocol, Coherence& coherence, std::uint64_t rollingBlocks)
    : adsmMechanism{.pageSize = os::pageBytes(),
                    .blockSize = coherence.blockBytes(),
                    .rollingSize = rollingBlocks,
                    .send = forEachRegion<sendRange>,
                    .fetch = forEachRegion<fetchRange>,
                    .invalidateHost = forEachRegion<invalidateHostRange>,
                    .invalidateDevices = forEachRegion<invalidateDeviceRange>,
                    .open = forEachRegion<openRange>},
      protocol_(protocol),
      coherence_(coherence) {
  skip = [](adsmMechanism* mechanism, adsmRanges ranges) {
    RangeSet& skipped = static_cast<Policy*>(mechanism)->skipped_;
    RangeSet added;
    for (const adsmRange range : std::span(ranges.ranges, ranges.count))
      added.append({range.begin, range.end});
    skipped = skipped.empty() ? std::move(added) : skipped | added;
  };
  if (protocol.create != nullptr) state_ = protocol.create(this);
}

void Policy::onAllocate(const Region& region) {
  if (protocol_.onAllocate != nullptr && region.kind == Region::Kind::shared) {
    protocol_.onAllocate(state_, toPublic(region.bytes));
  }
}

void Policy::onFree(const Region& region) {
  if (protocol_.onFree != nullptr && region.kind == Region::Kind::shared) {
    protocol_.onFree(state_, toPublic(region.bytes));
  }
}

Range Policy::onFault(const Region& region, std::uint64_t address, Access access) {
  const Range byte{address, address + 1};
  const Range block = coherence_.blocksOf(region, byte);
  if (protocol_.onFault == nullptr || region.kind != Region::Kind::shared) return block;
  const adsmFault fault{toPublic(region.bytes), toPublic(block & region.bytes), address,
                        access == Access::write};
  const adsmRange asked = protocol_.onFault(state_, &fault);
  // What the protocol could not move on the side must not stop this access.
  failure_ = nullptr;
  const Range inside = Range{asked.begin, asked.end} & region.bytes;
  return (inside.empty() ? byte : inside.hull(byte)).roundedOut(os::pageBytes());
}

void Policy::afterFault() {
  if (protocol_.afterFault != nullptr) protocol_.afterFault(state_);
  failure_ = nullptr;
}

RangeSet Policy::beforeLaunch(std::span<const Claim> claims, const RangeSet& overwritten) {
  skipped_ = {};
  tellOfLaunch(protocol_.beforeLaunch, claims, overwritten);
  rethrow();
  return std::exchange(skipped_, {});
}

void Policy::afterLaunch(std::span<const Claim> claims, const RangeSet& overwritten) {
  tellOfLaunch(protocol_.afterLaunch, claims, overwritten);
  // The launch has happened, whatever the protocol could not move.
  failure_ = nullptr;
}

void Policy::tellOfLaunch(void (*hook)(void*, const adsmLaunchInfo*), std::span<const Claim> claims,
                          const RangeSet& overwritten) {
  if (hook == nullptr) return;
  boost::container::small_vector<adsmLaunchPart, ADSM_MAX_DEVICES> parts;
  for (const Claim& claim : claims)
    parts.push_back({claim.device, toPublic(claim.touched), toPublic(claim.written)});
  const adsmLaunchInfo launch{parts.data(), parts.size(), toPublic(overwritten)};
  hook(state_, &launch);
}

void Policy::afterSync() {
  if (protocol_.afterSync != nullptr) protocol_.afterSync(state_);
  rethrow();
}

void Policy::rethrow() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace adsm::memory
