#include "libadsm/runtime/memory_use.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "libadsm/runtime/context.hpp"
#include "os/signals.hpp"

namespace adsm::runtime {
namespace {

using memory::Region;

adsmMemoryUse useOfProcess(const Session& session) {
  adsmMemoryUse use{.size = sizeof use, .allocated = session->heap.allocated()};
  session->coherence.directory().forEach(session->coherence.arena().range(), [&](const Region& region) {
    use.host.bytes += region.holders.heldBy(memory::host).now;
  });
  for (int device = 0; session->streams && device < session.machine().size(); ++device) {
    use.devices[device] = {session->coherence.window(device).mappedBytes(),
                           session->counters.devices[device].peakBytes};
  }
  return use;
}

std::string cell(adsmMemoryAmount amount) {
  return fmt::format("{:>19}",
                     fmt::format("{} / {}", readableSize(amount.bytes), readableSize(amount.peakBytes)));
}

std::string report(const Session& session) {
  std::vector<adsmMemoryUse> largest = session->heap.largestFreed();
  session->coherence.directory().forEach(session->coherence.arena().range(), [&](const Region& region) {
    largest.push_back(memory::useOf(region));
  });
  const std::size_t hidden = memory::keepLargest(largest);

  const int devices = session->streams ? session.machine().size() : 0;
  std::string text =
      fmt::format("memory at exit / at its peak\n{:16}{:>19}{:>19}", "allocation", "size", "on the host");
  for (int device = 0; device < devices; ++device)
    text += fmt::format("{:>19}", fmt::format("on device {}", device));
  for (const adsmMemoryUse& use : largest) {
    text += fmt::format("\n{:<16}{}{}", use.base, cell(use.allocated), cell(use.host));
    for (int device = 0; device < devices; ++device) text += cell(use.devices[device]);
  }
  if (hidden != 0) text += "\n(and smaller ones)";
  const adsmMemoryUse all = useOfProcess(session);
  text += fmt::format("\n{:16}{}{:>19}", "all", cell(all.allocated), readableSize(all.host.bytes));
  for (int device = 0; device < devices; ++device) text += cell(all.devices[device]);
  return text;
}

}  // namespace

std::string readableSize(std::uint64_t bytes) {
  if (bytes < 1024) return std::to_string(bytes);
  const int power = (static_cast<int>(std::bit_width(bytes)) - 1) / 10;
  return fmt::format("{:.1f}{}", static_cast<double>(bytes) / static_cast<double>(1ULL << 10 * power),
                     " KMGTPE"[power]);
}

adsmMemoryUse memoryUse(const void* pointer) {
  const Session session(Session::Needs::memory);
  if (pointer == nullptr) return useOfProcess(session);
  if (!session->heap.find(addressOf(pointer))) {
    throw Error(adsmErrorInvalidValue, fmt::format("{} is in no allocation of shared memory", pointer));
  }
  return memory::useOf(*session->coherence.directory().find(addressOf(pointer)));
}

void writeMemoryReport() {
  const std::string& path = startedContext()->settings.memoryReportFile;
  if (path.empty()) return;
  const std::string text = report(Session(Session::Needs::memory));
  if (path == "-") return os::say(text.c_str());
  if (!(std::ofstream(path) << text << '\n' << std::flush)) {
    os::say(fmt::format("cannot write ADSM_MEMORY_REPORT to {}: {}", path, std::strerror(errno)).c_str());
  }
}

}  // namespace adsm::runtime
