#include "libadsm/runtime/explain.hpp"

#include <fmt/format.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <set>

#include "libadsm/runtime/inspection.hpp"
#include "libadsm/runtime/statistics.hpp"
#include "os/signals.hpp"

namespace adsm::runtime {
namespace {

using analysis::Access;
using partition::Rung;

struct Totals {
  std::string name;
  std::uint64_t launches = 0, split = 0, fromHost = 0, betweenDevices = 0, toHost = 0;
  std::set<std::pair<int, std::string>> told;  // magnitudes of the grid, and splits
};

struct Report {
  std::FILE* file = stderr;
  std::map<const Kernel*, std::size_t> places;
  std::vector<Totals> kernels;  // in the order of their first launches

  void write(const std::string& text) const {
    std::fputs(text.c_str(), file);
    std::fflush(file);
  }
};
Report* theReport = nullptr;

void writeTotals() {
  if (startedContext() == nullptr) return;
  const Session session(Session::Needs::memory);
  constexpr auto row = "{:>9} {:>9} {:>16} {:>16} {:>16}  {}\n";
  std::string text =
      fmt::format(row, "launches", "split", "bytes from host", "between devices", "to host", "kernel");
  for (const Totals& each : theReport->kernels)
    text += fmt::format(row, each.launches, each.split, each.fromHost, each.betweenDevices, each.toHost,
                        each.name);
  theReport->write(text);
}

Report& report(const Settings& settings) {
  if (theReport != nullptr) return *theReport;
  theReport = new Report;
  std::atexit(writeTotals);
  if (settings.explainFile == "-") return *theReport;
  if (std::FILE* file = std::fopen(settings.explainFile.c_str(), "we")) {
    theReport->file = file;
  } else {
    os::say(fmt::format("cannot write ADSM_EXPLAIN to {}: {}; using stderr", settings.explainFile,
                        std::strerror(errno))
                .c_str());
  }
  return *theReport;
}

std::string textOf(const RangeSet& part, Range allocation) {
  if (part.empty()) return "nothing";
  if (part.bytes() == allocation.size()) return "all";
  const Range hull{part.hull().begin - allocation.begin, part.hull().end - allocation.begin};
  const std::string span = fmt::format("[{}, {})", hull.begin, hull.end);
  return part.count() == 1 ? span
                           : fmt::format("{} bytes of {} in {} runs", part.bytes(), span, part.count());
}

std::string footprintsOf(Context& context, const Inspection& launch) {
  RangeSet read, written;
  std::vector<std::string> notes;
  for (const Access& access : launch.accesses()) {
    const bool anywhere = access.knowledge == Access::Knowledge::unknownBase;
    const RangeSet bytes = anywhere ? RangeSet() : launch.bytesOf(access);
    if (access.reads) read = read | bytes;
    if (access.writes) written = written | bytes;
    if (access.knowledge == Access::Knowledge::bounded && !access.loose) continue;
    const std::string note =
        fmt::format("  {}: {}\n", anywhere ? "may go to any array" : "has an index that is not known",
                    launch.positionOf(access.site));
    if (std::ranges::find(notes, note) == notes.end()) notes.push_back(note);
  }

  std::string text;
  const Range arena = context.coherence.arena().range();
  context.coherence.directory().forEach(read | written, [&](const memory::Region& region, RangeSet rest) {
    // A region may hold many small objects.
    while (!rest.empty()) {
      const Range bytes = context.heap.find(rest.hull().begin).value_or(region.bytes);
      text += fmt::format("  {}, {} bytes: reads {}, writes {}\n", launch.nameOf(bytes), bytes.size(),
                          textOf(read & bytes, bytes), textOf(written & bytes, bytes));
      rest = rest - RangeSet(bytes);
    }
  });
  const RangeSet readOutside = read - RangeSet(arena), writtenOutside = written - RangeSet(arena);
  if (!readOutside.empty() || !writtenOutside.empty()) {
    text += fmt::format("  outside shared memory: reads {} bytes, writes {}\n", readOutside.bytes(),
                        writtenOutside.bytes());
  }
  constexpr std::size_t mostNotes = 4;
  for (const std::string& note : std::span(notes).first(std::min(notes.size(), mostNotes))) text += note;
  if (notes.size() > mostNotes)
    text += fmt::format("  and {} more such accesses\n", notes.size() - mostNotes);
  return text;
}

std::string_view textOf(Rung rung) {
  switch (rung) {
    case Rung::remote: return "with access to other devices' memory";
    case Rung::merged: return "with private copies that are merged";
    case Rung::privatised: return "with private atomics that are combined";
    default: return "with disjoint writes";
  }
}

std::string splitOf(const partition::Explanation& why) {
  if (why.rung == Rung::oneDevice) return "  not split: " + why.obstacle + "\n";
  return fmt::format("  split over {} devices {}, {}\n", why.devices,
                     why.byIteration
                         ? "by its loop's iterations"
                         : fmt::format("in {} x {} x {} tiles", why.tiles.x, why.tiles.y, why.tiles.z),
                     textOf(why.rung));
}

std::string detailsOf(const Inspection& launch, const PreparedLaunch& prepared) {
  const partition::Explanation& why = prepared.plan.why;
  if (why.rung == Rung::oneDevice) return why.site ? "    " + launch.positionOf(*why.site) + "\n" : "";
  std::string text;
  std::map<int, std::pair<RangeSet, RangeSet>> shares;
  for (const memory::Claim& claim : prepared.claims) {
    auto& [touched, written] = shares[claim.device];
    touched = touched | claim.touched;
    written = written | claim.written;
  }
  for (const auto& [device, share] : shares) {
    text += fmt::format("    device {} holds {} bytes and writes {}\n", device, share.first.bytes(),
                        share.second.bytes());
  }
  return text + fmt::format("  the split costs {} bytes replicated, {} remote and {} merged\n",
                            why.replicatedBytes, why.remoteBytes, why.mergedBytes);
}

}  // namespace

void Explainer::tell(Kernel& kernel, const Launch& request, std::span<const std::byte> arguments,
                     const PreparedLaunch& prepared) const {
  if (!before_) return;
  Report& all = report(context_.settings);
  const auto [place, isNew] = all.places.emplace(&kernel, all.kernels.size());
  if (isNew) all.kernels.push_back({readableName(kernel.name())});
  Totals& totals = all.kernels[place->second];
  const Counters& after = context_.counters;
  ++totals.launches;
  totals.split += after.splitLaunches - before_->splitLaunches;
  totals.fromHost += after.hostToDeviceBytes - before_->hostToDeviceBytes;
  totals.betweenDevices += after.deviceToDeviceBytes - before_->deviceToDeviceBytes;
  totals.toHost += after.deviceToHostBytes - before_->deviceToHostBytes;

  const std::string split = splitOf(prepared.plan.why);
  if (!totals.told.emplace(std::bit_width(request.grid.volume()), split).second) return;
  const Inspection launch(context_, kernel, request, arguments);
  all.write(fmt::format("{}\n{}{}{}\n", launch.title(), footprintsOf(context_, launch), split,
                        detailsOf(launch, prepared)));
}

}  // namespace adsm::runtime
