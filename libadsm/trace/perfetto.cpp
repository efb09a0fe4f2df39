#include "libadsm/trace/perfetto.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "libadsm/trace/json.hpp"
#include "os/process.hpp"

namespace adsm::trace {
namespace {

using Kind = Track::Kind;

std::string nameOf(std::int8_t place) {
  return place == Track::host ? "host" : fmt::format("GPU {}", place);
}

std::string nameOf(Track track) {
  switch (track.kind) {
    case Kind::phases: return "phases";
    case Kind::device: return nameOf(track.to);
    case Kind::link: return fmt::format("{} to {}", nameOf(track.from), nameOf(track.to));
    default: return track.thread == os::processId() ? "main thread" : fmt::format("thread {}", track.thread);
  }
}

// The format's processes group its threads, which are the tracks here.
int groupOf(Track track) {
  return std::max(static_cast<int>(track.kind), static_cast<int>(Kind::thread));
}

class Writer {
 public:
  Writer(std::ostream& file, Sites& sites, std::string_view clock) : file_(file), sites_(sites) {
    const char* separator = R"({"displayTimeUnit":"ns","traceEvents":[)";
    for (const auto& [kind, name] :
         {std::pair{Kind::thread, "Threads"}, {Kind::device, "Devices"}, {Kind::link, "Links"}}) {
      append(R"({}{{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})",
             std::exchange(separator, ",\n"), static_cast<int>(kind),
             jsonString(fmt::format("{} ({})", name, clock)));
    }
  }

  void write(Track track, std::vector<Event>& events);

  void finish(std::string_view summary) {
    append("],\n\"adsm\":{}}}\n", summary);
    flush();
  }

 private:
  struct Lane {
    int id;
    std::uint64_t busyUntil = 0;
  };

  template <typename Format, typename... Values>
  void append(const Format& format, const Values&... values) {
    if constexpr (std::is_array_v<Format>) {
      fmt::format_to(fmt::appender(text_), fmt::runtime(format), values...);
    } else {
      fmt::format_to(fmt::appender(text_), format, values...);
    }
  }
  void flush() {
    file_.write(text_.data(), static_cast<std::streamsize>(text_.size()));
    text_.clear();
  }
  Lane addLane(Track track, std::size_t lanesBefore);
  void writeEvent(const Event& event, int lane);
  const std::string& quotedName(const char* name);
  const std::string& fieldsOfSite(std::uint32_t site);

  std::ostream& file_;
  Sites& sites_;
  fmt::memory_buffer text_;
  int lanes_ = 100;  // above the groups' numbers, which would be their main threads
  std::unordered_map<const char*, std::string> names_;
  std::unordered_map<std::uint32_t, std::string> siteFields_;
};

// A thread's events nest. Those of a device or link may overlap in any way, which one lane cannot show.
void Writer::write(Track track, std::vector<Event>& events) {
  std::ranges::sort(events, {}, [](const Event& event) { return std::pair(event.start, ~event.duration); });
  std::vector<Lane> lanes;
  constexpr std::uint64_t roundingError = 100;  // devices give times as floats
  for (Event& event : events) {
    const bool needsRoom = track.kind >= Kind::device && event.duration != Event::untimed;
    auto lane = std::ranges::find_if(
        lanes, [&](Lane one) { return !needsRoom || one.busyUntil <= event.start + roundingError; });
    if (lane == lanes.end()) lane = lanes.insert(lane, addLane(track, lanes.size()));
    if (needsRoom) {
      event.start = std::max(event.start, lane->busyUntil);
      lane->busyUntil = event.start + event.duration;
    }
    writeEvent(event, lane->id);
    if (text_.size() > 64 << 10) flush();
  }
}

Writer::Lane Writer::addLane(Track track, std::size_t lanesBefore) {
  const std::string name = nameOf(track) + (lanesBefore == 0 ? "" : fmt::format(" ({})", lanesBefore + 1));
  append(",\n{{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":{},\"tid\":{},\"args\":{{\"name\":{}}}}}",
         groupOf(track), ++lanes_, jsonString(name));
  return {lanes_};
}

void Writer::writeEvent(const Event& event, int lane) {
  append(FMT_COMPILE(",\n{{\"name\":{},\"pid\":{},\"tid\":{},\"ts\":{}.{:03},"), quotedName(event.name),
         groupOf(event.track), lane, event.start / 1000, event.start % 1000);
  if (event.duration == Event::untimed) {
    append(FMT_COMPILE("\"ph\":\"i\""));
  } else {
    append(FMT_COMPILE("\"ph\":\"X\",\"dur\":{}.{:03}"), event.duration / 1000, event.duration % 1000);
  }
  if (event.track.kind == Kind::link) {
    append(FMT_COMPILE(",\"cat\":\"copy\",\"args\":{{\"why\":{},\"bytes\":{}"), quotedName(event.name),
           event.amount);
    if (event.allocation.number != 0)
      append(FMT_COMPILE(",\"allocation\":{},{}"), event.allocation.number,
             fieldsOfSite(event.allocation.site));
    text_.push_back('}');
  } else if (event.track.kind == Kind::device) {
    append(FMT_COMPILE(",\"cat\":\"kernel\",\"args\":{{\"thread_blocks\":{},\"left_out_before\":{}}}"),
           event.amount, event.kernelsLeftOut);
  } else if (event.amount != 0) {
    append(FMT_COMPILE(",\"args\":{{\"address\":\"{:#x}\"}}"), event.amount);
  }
  text_.push_back('}');
}

const std::string& Writer::quotedName(const char* name) {
  std::string& json = names_[name];
  if (json.empty()) json = jsonString(name);
  return json;
}

const std::string& Writer::fieldsOfSite(std::uint32_t site) {
  std::string& fields = siteFields_[site];
  if (fields.empty()) {
    fields = R"("site":)" + jsonString(sites_[site].line);
    if (!sites_[site].calledFrom.empty())
      fields += R"(,"called_from":)" + jsonString(sites_[site].calledFrom);
  }
  return fields;
}

}  // namespace

void writePerfetto(std::ostream& file, const Timeline& events, Sites& sites, std::string_view clock,
                   std::string_view summary) {
  std::map<Track, std::vector<Event>> tracks;
  events.forEach([&](const Event& event) { tracks[event.track].push_back(event); });
  Writer writer(file, sites, clock);
  for (auto& [track, own] : tracks) writer.write(track, own);
  writer.finish(summary);
}

}  // namespace adsm::trace
