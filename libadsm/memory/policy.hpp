// Connects a protocol (adsm/protocol.h) to the mechanism, and distrusts the ranges that it names.
// Used under the runtime's lock.
#pragma once

#include <adsm/protocol.h>

#include <exception>
#include <span>

#include "libadsm/memory/coherence.hpp"

namespace adsm::memory {

class Policy : private adsmMechanism {
 public:
  Policy(const adsmProtocol& protocol, Coherence& coherence, std::uint64_t rollingBlocks);

  void onAllocate(const Region& region);
  void onFree(const Region& region);
  Range onFault(const Region& region, std::uint64_t address, Access access);  // the pages to open
  void afterFault();

  // Returns the bytes that need not reach the kernel.
  RangeSet beforeLaunch(std::span<const Claim> claims, const RangeSet& overwritten);
  void afterLaunch(std::span<const Claim> claims, const RangeSet& overwritten);
  void afterSync();
  bool watchesSyncs() const { return protocol_.afterSync != nullptr; }

 private:
  template <void (*request)(Coherence&, Region&, Range)>
  static void forEachRegion(adsmMechanism* mechanism, adsmRange range) noexcept;
  void tellOfLaunch(void (*hook)(void*, const adsmLaunchInfo*), std::span<const Claim> claims,
                    const RangeSet& overwritten);
  void rethrow();

  const adsmProtocol& protocol_;
  Coherence& coherence_;
  void* state_ = nullptr;
  RangeSet skipped_;
  std::exception_ptr failure_;  // of a request, kept while the protocol's C frames are on the stack
};

}  // namespace adsm::memory
