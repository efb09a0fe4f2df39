#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {

std::vector<adsmDeviceInfo> devices() {
  const Session session;
  std::vector<adsmDeviceInfo> infos;
  for (const transfer::Device& device : session.machine()) infos.push_back(device.info());
  return infos;
}

FirstDevice firstDevice() {
  const Session session;
  const transfer::Device& first = session.machine()[0];
  return {first.use(), first.handle()};
}

void setLimit(CUlimit limit, std::size_t value) {
  const Session session;
  for (const transfer::Device& device : session.machine()) {
    device.check(device.use().CtxSetLimit(limit, value), "set a limit");
  }
}

}  // namespace adsm::runtime
