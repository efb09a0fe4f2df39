// batch: every launch copies every object in, and then out again. After a sync there are no faults.
#include "protocols/protocols.hpp"

namespace adsm::protocols {
namespace {

struct Batch {
  adsmMechanism* mechanism;
  Objects objects;

  void onAllocate(adsmRange object) { objects.emplace(object.begin, object); }
  void onFree(adsmRange object) { objects.erase(object.begin); }
  adsmRange onFault(const adsmFault* fault) { return fault->object; }

  void beforeLaunch(const adsmLaunchInfo*) {
    for (const auto& [begin, object] : objects) mechanism->invalidateDevices(mechanism, object);
  }

  // The kernel's footprint has gone to the devices that need it; the rest follows.
  void afterLaunch(const adsmLaunchInfo*) {
    for (const auto& [begin, object] : objects) {
      mechanism->invalidateHost(mechanism, object);
      mechanism->fetch(mechanism, object);
    }
  }

  void afterSync() {
    for (const auto& [begin, object] : objects) mechanism->open(mechanism, object);
  }
};

}  // namespace

constinit const adsmProtocol batch{
    .version = ADSM_PROTOCOL_VERSION,
    .name = "batch",
    .create = create<Batch>,
    .onAllocate = hook<&Batch::onAllocate>,
    .onFree = hook<&Batch::onFree>,
    .onFault = hook<&Batch::onFault>,
    .beforeLaunch = hook<&Batch::beforeLaunch>,
    .afterLaunch = hook<&Batch::afterLaunch>,
    .afterSync = hook<&Batch::afterSync>,
};

}  // namespace adsm::protocols
