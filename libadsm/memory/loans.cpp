// The part of Coherence that lets code which takes no faults, such as another process, use the host's copy.
#include <utility>

#include "libadsm/memory/coherence.hpp"

namespace adsm::memory {

void Coherence::lend(Region& region, adsmLoanCallback change, void* user) {
  if (region.loan.change != change || region.loan.user != user) recall(region);
  if (region.loan.allowsWrites()) return;
  bool hostHoldsAll = true, devicesHoldSome = false;
  region.holders.forEach(region.bytes, [&](Range, Holders holders) {
    hostHoldsAll = hostHoldsAll && holders.has(host);
    devicesHoldSome = devicesHoldSome || holders.devices() != 0;
  });
  const auto isQuiet = [&](Access access) {
    FenceSet copies;
    region.uses.collect(host, RangeSet(region.bytes), access, copies);
    return copies.poll();
  };
  if (!hostHoldsAll || !isQuiet(Access::read)) return;

  const int access = !devicesHoldSome && isQuiet(Access::write) ? adsmAccessReadWrite : adsmAccessRead;
  if (access == region.loan.access) return;
  region.loan = {change, user, access};
  region.hasHostPages = true;
  if (region.loan.allowsWrites()) {
    region.loan.zeros =
        region.holders.where(region.bytes, [](Holders holders) { return holders.isNeverWritten(); });
    region.holders.assign(region.bytes, Holders::only(host));
  }
  change(user, access);
}

void Coherence::recall(Region& region) {
  if (region.loan.access == 0) return;
  const Region::Loan loan = std::exchange(region.loan, {});
  if (loan.change(loan.user, 0) != 0) {
    ++region.version;
  } else {
    for (const Range range : loan.zeros) region.holders.assign(range, Holders::neverWritten());
  }
}

void Coherence::recallFor(const Claim::Notes::Piece& piece) {
  if (piece.region->loan.allowsWrites() || !piece.written.empty()) recall(*piece.region);
}

void Coherence::noteHostWrite(Region& region, const RangeSet& ranges) {
  for (const Range range : ranges) region.holders.assign(range, Holders::only(host));
  if (!region.loan.zeros.empty()) region.loan.zeros = region.loan.zeros - ranges;
  ++region.version;
}

}  // namespace adsm::memory
