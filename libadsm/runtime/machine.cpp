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

int firstDeviceAttribute(CUdevice_attribute attribute) {
  return sessionForQuery().machine()[0].attribute(attribute);
}

Overview overview() {
  const Session session = sessionForQuery();
  transfer::Machine& machine = session.machine();
  const std::string count = machine.size() > 1 ? std::to_string(machine.size()) + " x " : "";
  Overview all{count + machine[0].info().name, machine.memoryBytes()};
  std::set<int> cards;
  for (const transfer::Device& device : machine) {
    if (cards.insert(device.info().ordinal).second)
      all.multiprocessors += device.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  }
  return all;
}

void setLimit(CUlimit limit, std::size_t value) {
  const Session session;
  for (const transfer::Device& device : session.machine()) {
    session->coherence.withRoom(device.index(),
                                [&] { device.check(device.use().CtxSetLimit(limit, value), "set a limit"); });
  }
}

}  // namespace adsm::runtime
