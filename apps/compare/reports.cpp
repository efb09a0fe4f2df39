#include "apps/compare/reports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <vector>

namespace adsm::compare {
namespace {

using Cells = std::vector<std::string>;

std::string timeText(double seconds) {
  if (seconds >= 1) return fmt::format("{:.{}f} s", seconds, seconds < 100 ? 3 : 1);
  return seconds >= 1e-3 || seconds == 0 ? fmt::format("{:.2f} ms", seconds * 1e3)
                                         : fmt::format("{:.1f} us", seconds * 1e6);
}

std::string commandOf(const json::value& document) {
  Cells words;
  for (const json::value& word : document.at("command").as_array()) words.push_back(textAt(word, ""));
  return fmt::format("{}", fmt::join(words, " "));
}

std::string plain(const json::value& value) {
  if (value.is_double()) return fmt::format("{:.9g}", value.as_double());
  return value.is_number() ? std::to_string(value.to_number<std::uint64_t>()) : textAt(value, "");
}

double sumOf(const json::value& counts) {
  double sum = 0;
  for (const auto& count : counts.as_object()) sum += numberAt(count.value(), "");
  return sum;
}

struct Column {
  const char* title;
  const char* pointer;
  std::string (*text)(const json::value& found);
  bool isName = false;  // stands at the left
};

std::string devicesCell(const json::value& row) {
  const std::string devices = textAt(row, "/devices");
  const double count = numberAt(row, "/device_count");
  return devices.find(':') != std::string::npos || count == 0 ? devices
                                                              : fmt::format("{} ({})", devices, count);
}

std::string sizeCell(const json::value& bytes) {
  return sizeText(numberAt(bytes, ""));
}

std::string timeCell(const json::value& seconds) {
  return timeText(numberAt(seconds, ""));
}

std::string sumCell(const json::value& counts) {
  return fmt::format("{:.0f}", sumOf(counts));
}

std::string spreadCell(const json::value& time) {
  const double median = numberAt(time, "/median"), range = numberAt(time, "/max") - numberAt(time, "/min");
  return lookUp(time, "/samples/1").is_null() || median <= 0 ? "-"
                                                             : fmt::format("±{:.1f}%", 50 * range / median);
}

constexpr std::array tableColumns{
    Column{"protocol", "/protocol", plain, true},
    Column{"devices", "", devicesCell, true},
    Column{"block", "/block_size", sizeCell},
    Column{"rolling", "/rolling_size", plain},
    Column{"time", "/time/median", timeCell},
    Column{"spread", "/time", spreadCell},
    Column{"to devices", "/bytes/host_to_device", sizeCell},
    Column{"to host", "/bytes/device_to_host", sizeCell},
    Column{"between", "/bytes/device_to_device", sizeCell},
    Column{"copies", "/copies", sumCell},
    Column{"faults", "/faults", sumCell},
    Column{"stalled", "/stalled", timeCell},
    Column{"ratio", "/ratio",
           [](const json::value& ratio) { return fmt::format("{:.2f}", ratio.as_double()); }},
    Column{"status", "/status", plain, true},
    Column{"time is", "/timing", plain, true}};

constexpr std::pair<const char*, const char*> csvColumns[] = {
    {"protocol", "/protocol"},
    {"devices", "/devices"},
    {"device_count", "/device_count"},
    {"block_size", "/block_size"},
    {"rolling_size", "/rolling_size"},
    {"status", "/status"},
    {"runs", "/runs"},
    {"clock", "/clock"},
    {"seconds", "/time/median"},
    {"seconds_min", "/time/min"},
    {"seconds_max", "/time/max"},
    {"seconds_deviation", "/time/deviation"},
    {"ratio", "/ratio"},
    {"bytes_host_to_device", "/bytes/host_to_device"},
    {"bytes_device_to_host", "/bytes/device_to_host"},
    {"bytes_device_to_device", "/bytes/device_to_device"},
    {"bytes_remote", "/bytes/remote"},
    {"copies_host_to_device", "/copies/host_to_device"},
    {"copies_device_to_host", "/copies/device_to_host"},
    {"copies_device_to_device", "/copies/device_to_device"},
    {"faults_read", "/faults/read"},
    {"faults_write", "/faults/write"},
    {"launches", "/launches/total"},
    {"launches_split", "/launches/split"},
    {"seconds_stalled", "/stalled"},
    {"seconds_faults", "/seconds/faults"},
    {"seconds_waits", "/seconds/waits"},
    {"seconds_launches", "/seconds/launches"},
    {"seconds_other_calls", "/seconds/other_calls"},
    {"wall_seconds", "/wall_seconds"},
    {"timing", "/timing"},
    {"detail", "/detail"}};

// A spreadsheet takes text that starts like a formula for one, quoted or not; an apostrophe stops that.
std::string csvText(std::string text) {
  if (text.find_first_of("=+-@\t\r\n") <= text.find_first_not_of(' ') && !text.empty()) text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::size_t widthOf(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string aligned(const std::vector<Cells>& lines) {
  std::vector<std::size_t> widths(lines[0].size());
  for (const Cells& cells : lines) {
    for (std::size_t index = 0; index < cells.size(); ++index)
      widths[index] = std::max(widths[index], widthOf(cells[index]));
  }
  std::string text;
  for (const Cells& cells : lines) {
    for (std::size_t index = 0; index < cells.size(); ++index) {
      const std::string padding(widths[index] - widthOf(cells[index]), ' ');
      text += tableColumns[index].isName ? cells[index] + padding : padding + cells[index];
      text += "  ";
    }
    text.replace(text.find_last_not_of(' ') + 1, std::string::npos, "\n");
  }
  return text;
}

}  // namespace

std::string sizeText(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.4g} {}", bytes, units[unit]);
}

std::string printable(std::string_view text) {
  std::string shown = validText(text);
  for (std::size_t at = 0; at < shown.size(); ++at) {
    const auto byte = [&](std::size_t ahead) { return static_cast<unsigned char>(shown[at + ahead]); };
    if (byte(0) < 0x20 || byte(0) == 0x7f) shown[at] = '?';
    if (byte(0) == 0xc2 && byte(1) < 0xa0) shown.replace(at, 2, "?");
  }
  return shown;
}

std::string tableOf(const json::value& document) {
  const json::array& rows = document.at("results").as_array();
  std::set<std::string> timings;
  for (const json::value& row : rows) timings.insert(textAt(row, "/timing"));
  timings.erase("");
  const std::size_t columns = tableColumns.size() - (timings.size() > 1 ? 0 : 1);

  std::vector<Cells> lines(1);
  std::string details;
  for (std::size_t index = 0; index < columns; ++index) lines[0].emplace_back(tableColumns[index].title);
  std::set<std::uint64_t> runs;
  bool hasToldOfVarying = false;
  for (const json::value& row : rows) {
    Cells& cells = lines.emplace_back();
    for (std::size_t index = 0; index < columns; ++index) {
      const json::value& found = lookUp(row, tableColumns[index].pointer);
      cells.push_back(found.is_null() ? "-" : printable(tableColumns[index].text(found)));
    }
    if (!row.at("time").is_null()) runs.insert(row.at("runs").to_number<std::uint64_t>());
    const std::string status = textAt(row, "/status");
    if (status == "ok" || (status == "output varies" && std::exchange(hasToldOfVarying, true))) continue;
    details += fmt::format("{} ({}, {} blocks{}): {}: {}\n", cells[0], cells[1], cells[2],
                           cells[3] == "-" ? "" : ", rolling size " + cells[3], status,
                           printable(textAt(row, "/detail")));
  }

  std::string text = printable(commandOf(document));
  if (!runs.empty()) {
    text += printable(fmt::format(": {}; median of {} run{}", fmt::join(timings, ", "),
                                  fmt::join(runs, " or "), *runs.rbegin() == 1 ? "" : "s"));
  }
  text += "\n\n" + aligned(lines);
  for (const json::value& note : document.at("notes").as_array()) details += textAt(note, "") + "\n";
  return details.empty() ? text : text + "\n" + details;
}

std::string csvOf(const json::value& document) {
  std::string text = "program";
  for (const auto& [title, pointer] : csvColumns) text += fmt::format(",{}", title);
  for (const json::value& row : document.at("results").as_array()) {
    text += "\n" + csvText(commandOf(document));
    for (const auto& [title, pointer] : csvColumns) text += "," + csvText(plain(lookUp(row, pointer)));
  }
  return text + "\n";
}

ReportFile::ReportFile(const std::string& name) : name_(name), file_(stdout) {
  if (name == "/dev/stderr") file_ = stderr;
  if (name == "-" || name == "/dev/stdout" || name == "/dev/stderr") return;
  file_ = std::fopen(name.c_str(), "wxe");
  isUnused_ = file_ != nullptr;
  if (file_ == nullptr) file_ = std::fopen(name.c_str(), "ae");
  if (file_ == nullptr)
    throw std::runtime_error(fmt::format("cannot write {}: {}", name, std::strerror(errno)));
}

ReportFile::~ReportFile() {
  if (!isStream()) std::fclose(file_);
  if (isUnused_) std::remove(name_.c_str());
}

bool ReportFile::isSameAs(const ReportFile& other) const {
  if (isStream() || other.isStream()) return file_ == other.file_;
  std::error_code ignored;
  return std::filesystem::equivalent(name_, other.name_, ignored);
}

void ReportFile::write(std::string_view text) {
  // Anew, since the program may have removed or replaced the file.
  std::error_code ignored;
  if (!isStream() && !std::filesystem::is_other(name_, ignored)) {
    std::FILE* fresh = std::fopen(name_.c_str(), "we");
    if (fresh == nullptr)
      throw std::runtime_error(fmt::format("cannot write {}: {}", name_, std::strerror(errno)));
    std::fclose(std::exchange(file_, fresh));
  }
  if (std::fwrite(text.data(), 1, text.size(), file_) != text.size() || std::fflush(file_) != 0)
    throw std::runtime_error(fmt::format("cannot write {}: {}", name_, std::strerror(errno)));
  isUnused_ = false;
}

}  // namespace adsm::compare
