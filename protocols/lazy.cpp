// lazy: a launch copies dirty objects in and invalidates the host; a fault fetches a whole object.
#include "protocols/protocols.hpp"

namespace adsm::protocols {
namespace {

struct Lazy {
  adsmMechanism* mechanism;
  Objects onHost;  // touched since the last launch

  void onFree(adsmRange object) { onHost.erase(object.begin); }

  adsmRange onFault(const adsmFault* fault) {
    onHost.emplace(fault->object.begin, fault->object);
    return fault->object;
  }

  void afterLaunch(const adsmLaunchInfo*) {
    for (const auto& [begin, object] : onHost) mechanism->invalidateHost(mechanism, object);
    onHost.clear();
  }
};

}  // namespace

constinit const adsmProtocol lazy{
    .version = ADSM_PROTOCOL_VERSION,
    .name = "lazy",
    .create = create<Lazy>,
    .onFree = hook<&Lazy::onFree>,
    .onFault = hook<&Lazy::onFault>,
    .afterLaunch = hook<&Lazy::afterLaunch>,
};

}  // namespace adsm::protocols
