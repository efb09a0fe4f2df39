#include "libadsm/runtime/trace_summary.hpp"

#include <fmt/format.h>

#include "libadsm/runtime/memory_use.hpp"
#include "libadsm/trace/json.hpp"

namespace adsm::runtime {
namespace {

using memory::Story;
using trace::jsonString;

// Kernels, or the causes of copies. Work that was not timed is taken to be like that which was.
std::string totalsAsJson(const Context& context, bool kernels) {
  if (!context.streams) return {};
  std::map<std::string, std::string> byName;
  for (const auto& [name, total] : context.machine->timers->totals()) {
    if (total.isKernel != kernels) continue;
    const double seconds = 1e-9 * static_cast<double>(total.nanoseconds) * static_cast<double>(total.count) /
                           static_cast<double>(std::max<std::uint64_t>(total.timed, 1));
    byName[name] = kernels ? fmt::format(R"("launches": {}, "sub_grids": {}, "seconds": {:.9f})",
                                         context.kernelNames.launchesOf(name), total.count, seconds)
                           : fmt::format(R"("bytes": {}, "copies": {}, "seconds": {:.9f})", total.amount,
                                         total.count, seconds);
  }
  std::vector<std::string> items;
  items.reserve(byName.size());
  for (const auto& [name, fields] : byName)
    items.push_back(fmt::format("\n  {{\"name\": {}, {}}}", jsonString(name), fields));
  return fmt::format("{}", fmt::join(items, ","));
}

std::string asJson(const Story& story, const trace::Site& site) {
  std::vector<std::string> rows;
  rows.reserve(story.map.size());
  for (const Story::Row& row : story.map) {
    rows.push_back(fmt::format(R"({{"time": {:.9f}, "holders": [{}]}})", 1e-9 * static_cast<double>(row.time),
                               fmt::join(row.holders, ",")));
  }
  return fmt::format(
      R"(
  {{"number": {}, "site": {}, "called_from": {}, "size": {}, "bounces": {}, "bounced_bytes": {},
   "bytes": {{"host_to_device": {}, "device_to_host": {}, "device_to_device": {}}}{}}})",
      story.tag.number, jsonString(site.line), jsonString(site.calledFrom), story.size, story.bounces,
      story.bouncedBytes, story.hostToDeviceBytes, story.deviceToHostBytes, story.deviceToDeviceBytes,
      rows.empty() ? "" : fmt::format(",\n   \"map\": [{}]", fmt::join(rows, ",\n           ")));
}

}  // namespace

std::string traceSummaryAsJson(Context& context) {
  memory::Ledger& ledger = context.heap.ledger();
  std::vector<std::string> allocations;
  for (const Story* story : ledger.stories(context.coherence.directory()))
    allocations.push_back(asJson(*story, ledger.sites()[story->tag.site]));
  return fmt::format(
      ",\n \"dropped_events\": {},\n \"kernels\": [{}],\n \"causes\": [{}],\n \"allocations\": [{}]",
      trace::timeline->dropped(), totalsAsJson(context, true), totalsAsJson(context, false),
      fmt::join(allocations, ","));
}

std::string traceSummaryAsText(Context& context) {
  constexpr std::size_t mostNamed = 10;
  memory::Ledger& ledger = context.heap.ledger();
  std::vector<const Story*> bouncing = ledger.stories(context.coherence.directory());
  std::erase_if(bouncing, [](const Story* story) { return story->bounces == 0; });
  std::ranges::sort(bouncing, std::greater(), &Story::bouncedBytes);

  std::string text =
      fmt::format("wrote the trace to {}; ui.perfetto.dev opens it", context.settings.traceFile);
  if (const std::uint64_t dropped = trace::timeline->dropped())
    text += fmt::format("\n  it lacks {} events from the middle of the run", dropped);
  text += bouncing.empty() ? "\n  no allocation bounces between CPU and GPU"
                           : "\n  these allocations bounce between CPU and GPU:";
  for (const Story* story : std::span(bouncing).first(std::min(bouncing.size(), mostNamed))) {
    const trace::Site& site = ledger.sites()[story->tag.site];
    text += fmt::format("\n    number {}, of {}, from {}{}: {} round trip{}, {} sent back", story->tag.number,
                        readableSize(story->size), site.line,
                        site.calledFrom.empty() ? "" : fmt::format(" (called from {})", site.calledFrom),
                        story->bounces, story->bounces == 1 ? "" : "s", readableSize(story->bouncedBytes));
  }
  if (bouncing.size() > mostNamed) text += "\n    and more";
  return text;
}

}  // namespace adsm::runtime
