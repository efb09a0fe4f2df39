// Connects a protocol (adsm/protocol.h) to the mechanism, and distrusts the ranges that it names.
// Used under the runtime's lock.
#pragma once

#include <adsm/protocol.h>

#include <exception>
#include <functional>
#include <optional>
#include <span>

#include "libadsm/memory/coherence.hpp"

namespace adsm::memory {

class Policy : private adsmMechanism {
 public:
  Policy(const adsmProtocol& protocol, Coherence& coherence, std::uint64_t rollingBlocks);

  void onAllocate(const Region& region);
  void onFree(const Region& region);
  Range onFault(const Region& region, std::uint64_t address, Access access);  // the pages to open
  // Calls `wake` once the protocol's requests have closed what they will, and carries them out after that. So
  // the faults that follow do not depend on which thread is faster. The bytes that are `needed` stay open
  // until then.
  void afterFault(Range needed, const std::function<void()>& wake);

  // Returns the bytes that need not reach the kernel.
  RangeSet beforeLaunch(std::span<const Claim> claims, const RangeSet& overwritten);
  void afterLaunch(std::span<const Claim> claims, const RangeSet& overwritten);
  void afterSync();
  bool watchesSyncs() const { return protocol_.afterSync != nullptr; }

 private:
  enum class Request : std::uint8_t { send, fetch, invalidateHost, invalidateDevices, open };
  using Requests = std::vector<std::pair<Request, Range>>;

  template <Request request>
  static void ask(adsmMechanism* mechanism, adsmRange range) noexcept;
  void carryOut(Request request, Range range) noexcept;
  void tellOfLaunch(void (*hook)(void*, const adsmLaunchInfo*), std::span<const Claim> claims,
                    const RangeSet& overwritten);
  void rethrow();

  const adsmProtocol& protocol_;
  Coherence& coherence_;
  void* state_ = nullptr;
  RangeSet skipped_;
  std::uint64_t faulting_ = 0;      // the address, during onFault
  std::optional<Requests> putOff_;  // during afterFault
  std::exception_ptr failure_;      // of a request, kept while the protocol's C frames are on the stack
};

}  // namespace adsm::memory
