#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {
namespace {

// As in CUDA, devices can still be described after a kernel has failed.
Session sessionForQuery() {
  const bool started = Session(Session::Needs::memory)->streams != nullptr;
  return Session(started ? Session::Needs::memory : Session::Needs::devices);
}

}  // namespace

std::vector<adsmDeviceInfo> devices() {
  const Session session = sessionForQuery();
  std::vector<adsmDeviceInfo> infos;
  for (const transfer::Device& device : session.machine()) infos.push_back(device.info());
  return infos;
}

FirstDevice firstDevice() {
  const Session session = sessionForQuery();
  const transfer::Device& first = session.machine()[0];
  return {first.use(), first.handle()};
}

void setLimit(CUlimit limit, std::size_t value) {
  const Session session;
  for (const transfer::Device& device : session.machine()) {
    session->coherence.withRoom(device.index(),
                                [&] { device.check(device.use().CtxSetLimit(limit, value), "set a limit"); });
  }
}

}  // namespace adsm::runtime
