#include "libadsm/runtime/hints.hpp"

#include <fmt/format.h>

#include <bit>

#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {
namespace {

thread_local std::uint32_t threadDevices = 0;

std::uint32_t checked(const Session& session, std::uint32_t devices) {
  const int count = session.machine().size();
  if (devices >> count == 0) return devices;
  throw Error(adsmErrorInvalidValue, fmt::format("there is no device {}; there are {}, numbered from 0",
                                                 std::bit_width(devices) - 1, count));
}

Layout layoutFor(adsmLayout_t layout, std::uint64_t blockBytes, std::uint64_t bytes, int devices) {
  constexpr std::uint64_t mostBlocks = 1 << 16;  // the directory has an entry for each
  switch (layout) {
    case adsmLayoutAutomatic: return {};
    case adsmLayoutReplicated: return {.replicated = true};
    case adsmLayoutBlock: return {.blockBytes = evenShare(bytes, devices)};
    case adsmLayoutBlockCyclic:
      if (blockBytes == 0) throw Error(adsmErrorInvalidValue, "a block-cyclic layout needs a block size");
      return {.blockBytes = roundUp(std::clamp(blockBytes, bytes / mostBlocks, bytes), layoutGrain)};
  }
  throw Error(adsmErrorInvalidValue, fmt::format("{} is no adsmLayout_t", static_cast<int>(layout)));
}

}  // namespace

void confineThread(std::uint32_t devices) {
  threadDevices = checked(Session(), devices);
}

void confineStream(CUstream stream, std::uint32_t devices) {
  const Session session;
  session->streams->find(stream).devices = checked(session, devices);
}

std::uint32_t hintedDevices(const Stream& stream) {
  return stream.devices != 0 ? stream.devices : threadDevices;
}

void setLayout(const void* pointer, adsmLayout_t layout, std::size_t blockBytes) {
  const Session session;
  const std::optional<Range> object = session->heap.find(addressOf(pointer));
  if (!object) {
    throw Error(adsmErrorInvalidValue,
                fmt::format("{} is in no allocation of shared or device memory", pointer));
  }
  memory::Region& region = *session->coherence.directory().find(object->begin);
  const int devices = session.machine().size();
  const Layout wanted = layoutFor(layout, blockBytes, object->size(), devices);
  if (*object != region.bytes) return;  // a small object, which has no pages of its own

  region.layout = wanted;
  ++session->layoutEpoch;
  for (std::uint64_t block = 0; wanted.blockBytes != 0 && block * wanted.blockBytes < object->size();
       ++block) {
    const std::uint64_t begin = object->begin + block * wanted.blockBytes;
    region.homes.assign({begin, begin + wanted.blockBytes}, static_cast<int>(block % devices));
  }
}

}  // namespace adsm::runtime
