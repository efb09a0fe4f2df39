// rolling: lazy by page block, with a bound on dirty blocks. Past it the oldest is sent while the CPU goes
// on.
#include <deque>

#include "protocols/protocols.hpp"

namespace adsm::protocols {
namespace {

struct Rolling {
  adsmMechanism* mechanism;
  Objects onHost;               // touched since the last launch
  std::deque<adsmRange> dirty;  // oldest first
  std::uint64_t objectCount = 0;

  // As first published: two blocks for each allocation.
  std::uint64_t bound() const {
    return mechanism->rollingSize != 0 ? mechanism->rollingSize : 2 * objectCount;
  }

  void onAllocate(adsmRange) { ++objectCount; }

  void onFree(adsmRange object) {
    --objectCount;
    if (onHost.erase(object.begin) == 0) return;
    std::erase_if(dirty,
                  [&](adsmRange block) { return object.begin <= block.begin && block.end <= object.end; });
  }

  adsmRange onFault(const adsmFault* fault) {
    onHost.emplace(fault->object.begin, fault->object);
    if (fault->isWrite != 0) dirty.push_back(fault->block);
    return fault->block;
  }

  void afterFault() {
    for (; dirty.size() > bound(); dirty.pop_front()) mechanism->send(mechanism, dirty.front());
  }

  void afterLaunch(const adsmLaunchInfo*) {
    for (const auto& [begin, object] : onHost) mechanism->invalidateHost(mechanism, object);
    onHost.clear();
    dirty.clear();
  }
};

}  // namespace

constinit const adsmProtocol rolling{
    .version = ADSM_PROTOCOL_VERSION,
    .name = "rolling",
    .create = create<Rolling>,
    .onAllocate = hook<&Rolling::onAllocate>,
    .onFree = hook<&Rolling::onFree>,
    .onFault = hook<&Rolling::onFault>,
    .afterFault = hook<&Rolling::afterFault>,
    .afterLaunch = hook<&Rolling::afterLaunch>,
};

}  // namespace adsm::protocols
