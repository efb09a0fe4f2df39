// adaptive: only footprints move. What a kernel only reads stays valid on the host, and what it does not
// touch is left alone; both follow from asking for nothing more. What it wholly overwrites is not sent.
#include "protocols/protocols.hpp"

namespace adsm::protocols {
namespace {

struct Adaptive {
  adsmMechanism* mechanism;

  void beforeLaunch(const adsmLaunchInfo* launch) { mechanism->skip(mechanism, launch->overwritten); }
};

}  // namespace

constinit const adsmProtocol adaptive{
    .version = ADSM_PROTOCOL_VERSION,
    .name = "adaptive",
    .create = create<Adaptive>,
    .beforeLaunch = hook<&Adaptive::beforeLaunch>,
};

}  // namespace adsm::protocols
