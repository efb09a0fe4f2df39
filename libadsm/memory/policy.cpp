#include "libadsm/memory/policy.hpp"

#include <cmath>
#include <cstddef>
#include <utility>

#include "libadsm/trace/cause.hpp"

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
RangeSet sureToSend(const Coherence& coherence, const Region& region, Range range) {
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
  return RangeSet(range) - doubtful;
}

bool wasEverWritten(const Region& region, Range range) {
  return !region.holders.where(range, [](Holders holders) { return !holders.isNeverWritten(); }).empty();
}

}  // namespace

template <Policy::Request request>
void Policy::ask(adsmMechanism* mechanism, adsmRange range) noexcept {
  Policy& policy = *static_cast<Policy*>(mechanism);
  if (range.begin >= range.end) return;
  if (policy.putOff_) {
    policy.putOff_->emplace_back(request, Range{range.begin, range.end});
  } else {
    policy.carryOut(request, {range.begin, range.end});
  }
}

void Policy::carryOut(Request request, Range asked) noexcept try {
  const bool sends = request == Request::send || request == Request::invalidateHost;
  const trace::Because because(sends                       ? trace::cause::sentEarly
                               : asked.contains(faulting_) ? trace::cause::fault
                                                           : trace::cause::fetchedEarly);
  coherence_.directory().forEach(asked, [&](Region& region) {
    const Range range = asked & region.bytes;
    switch (request) {
      case Request::send:
        for (const Range sure : sureToSend(coherence_, region, range)) coherence_.send(region, sure);
        return;
      case Request::fetch: return coherence_.fetch(region, RangeSet(range));
      case Request::invalidateHost: return coherence_.invalidateHost(region, range);
      case Request::invalidateDevices: return coherence_.invalidateDevices(region, range);
      case Request::open:
        if (wasEverWritten(region, range))
          coherence_.open(region, range.roundedOut(os::pageBytes()), Access::write);
    }
  });
} catch (...) {
  if (!failure_) failure_ = std::current_exception();
}

Policy::Policy(const adsmProtocol& protocol, Coherence& coherence, std::uint64_t rollingBlocks)
    : adsmMechanism{.pageSize = os::pageBytes(),
                    .blockSize = coherence.blockBytes(),
                    .rollingSize = rollingBlocks,
                    .send = ask<Request::send>,
                    .fetch = ask<Request::fetch>,
                    .invalidateHost = ask<Request::invalidateHost>,
                    .invalidateDevices = ask<Request::invalidateDevices>,
                    .open = ask<Request::open>},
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
  faulting_ = address;
  const adsmRange asked = protocol_.onFault(state_, &fault);
  faulting_ = 0;
  // What the protocol could not move on the side must not stop this access.
  failure_ = nullptr;
  const Range inside = Range{asked.begin, asked.end} & region.bytes;
  return (inside.empty() ? byte : inside.hull(byte)).roundedOut(os::pageBytes());
}

void Policy::afterFault(Range needed, const std::function<void()>& wake) {
  putOff_.emplace();
  if (protocol_.afterFault != nullptr) protocol_.afterFault(state_);
  const Requests requests = std::exchange(putOff_, std::nullopt).value_or(Requests());
  for (const auto& [request, asked] : requests) {
    coherence_.directory().forEach(asked, [&](const Region& region) {
      const Range range = asked & region.bytes;
      // The access that faulted must get its turn.
      if (coherence_.blocksOf(region, range).overlaps(needed)) return;
      if (request == Request::invalidateHost)
        coherence_.arena().allowAtMost(range.roundedOut(os::pageBytes()), Protection::none);
      if (request != Request::send) return;
      for (const Range sure : sureToSend(coherence_, region, range)) coherence_.closeForSending(region, sure);
    });
  }
  wake();
  for (const auto& [request, range] : requests) carryOut(request, range);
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
