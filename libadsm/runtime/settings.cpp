#include "libadsm/runtime/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <numeric>

#include "libadsm/driver/error.hpp"
#include "libadsm/runtime/plug_in.hpp"

namespace adsm::runtime {
namespace {

constexpr std::uint64_t kibibyte = 1024, mebibyte = kibibyte << 10, gibibyte = mebibyte << 10;

std::string trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return std::string(text.substr(first, text.find_last_not_of(blanks) + 1 - first));
}

std::string lowered(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::optional<std::uint64_t> parseCount(std::string_view text) {
  const std::string digits = trimmed(text);
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (error != std::errc{} || end != digits.data() + digits.size()) return std::nullopt;
  return count;
}

// "4096", "256K", "2MiB", "1 gb": every unit is a power of 1024.
std::optional<std::uint64_t> parseSize(const std::string& text) {
  const std::size_t unitStart = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<std::uint64_t> count = parseCount(text.substr(0, unitStart));
  const std::string unit = lowered(trimmed(text.substr(unitStart)));
  if (!count || unit.empty() || unit == "b") return count;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return std::nullopt;
  const std::size_t shift = 10 * (power + 1);
  if (*count > (UINT64_MAX >> shift)) return std::nullopt;
  return *count << shift;
}

template <typename Value>
bool choose(Value& target, const std::string& text,
            std::initializer_list<std::pair<std::string_view, Value>> choices) {
  const auto match = std::find_if(choices.begin(), choices.end(), [word = lowered(text)](const auto& choice) {
    return choice.first == word;
  });
  if (match != choices.end()) target = match->second;
  return match != choices.end();
}

bool applyDevices(Settings& settings, const std::string& value) {
  using Kind = DeviceChoice::Kind;
  DeviceChoice& choice = settings.devices = {};
  const std::size_t colon = value.find(':');
  if (!choose(choice.kind, value.substr(0, colon),
              {{"auto", Kind::automatic}, {"cuda", Kind::cuda}, {"virtual", Kind::virtualGpus}})) {
    return false;
  }
  if (colon == std::string::npos) return choice.kind != Kind::virtualGpus;
  if (choice.kind == Kind::virtualGpus) {
    const std::uint64_t count = parseCount(value.substr(colon + 1)).value_or(0);
    if (count < 1 || count > ADSM_MAX_DEVICES) return false;
    choice.ordinals.resize(count);
    std::iota(choice.ordinals.begin(), choice.ordinals.end(), 0);
    return true;
  }
  for (std::size_t separator = colon; separator != std::string::npos;) {
    const std::size_t next = value.find(',', separator + 1);
    const std::optional<std::uint64_t> ordinal =
        parseCount(value.substr(separator + 1, next - separator - 1));
    if (!ordinal || *ordinal > INT16_MAX) return false;
    choice.ordinals.push_back(static_cast<int>(*ordinal));
    separator = next;
  }
  return choice.kind == Kind::cuda && choice.ordinals.size() <= ADSM_MAX_DEVICES;
}

bool applyProtocol(Settings& settings, const std::string& value) {
  const bool isPath = isPlugIn(value);
  settings.protocol = isPath ? value : lowered(value);
  constexpr std::array builtIn{"adaptive", "rolling", "lazy", "batch"};
  return isPath || std::find(builtIn.begin(), builtIn.end(), settings.protocol) != builtIn.end();
}

constexpr std::array table{
    Setting{"ADSM_DEVICES", "--devices", "auto", "auto, cuda, cuda:I,J,... (up to 16) or virtual:N (1 to 16)",
            "The GPUs to use", applyDevices},
    Setting{"ADSM_PROTOCOL", "--protocol", "adaptive",
            "adaptive, rolling, lazy, batch or the path of a plug-in .so", "The coherence protocol",
            applyProtocol},
    Setting{"ADSM_SPLIT", "--split", "auto", "auto, always or never", "When a launch is split over devices",
            [](Settings& settings, const std::string& value) {
              using enum partition::SplitMode;
              return choose(settings.split, value,
                            {{"auto", automatic}, {"always", always}, {"never", never}});
            }},
    Setting{"ADSM_BLOCK_SIZE", "--block-size", "2MiB", "a multiple of 4K up to 1G, such as 256K or 2MiB",
            "The size of a page block",
            [](Settings& settings, const std::string& value) {
              const std::uint64_t size = settings.blockSize = parseSize(value).value_or(0);
              return size != 0 && size % (4 * kibibyte) == 0 && size <= gibibyte;
            }},
    Setting{"ADSM_ROLLING_SIZE", "--rolling-size", "auto", "auto or a count of blocks, from 1",
            "How many blocks the rolling protocol leaves dirty",
            [](Settings& settings, const std::string& value) {
              settings.rollingSize = parseCount(value).value_or(0);
              return settings.rollingSize != 0 || lowered(value) == "auto";
            }},
    Setting{"ADSM_FOOTPRINTS", "--footprints", "on", "on or off",
            "Off: every kernel may touch every allocation, and runs on one device",
            [](Settings& settings, const std::string& value) {
              return choose(settings.footprints, value, {{"on", true}, {"off", false}});
            }},
    Setting{"ADSM_VIRTUAL_MEMORY", "--virtual-memory", "4GiB", "a size from 2M to 1T, such as 512M",
            "The memory of each virtual GPU",
            [](Settings& settings, const std::string& value) {
              settings.virtualMemory = parseSize(value).value_or(0);
              return settings.virtualMemory >= 2 * mebibyte && settings.virtualMemory <= 1024 * gibibyte;
            }},
    Setting{"ADSM_VIRTUAL_PEER_ACCESS", "--virtual-peer-access", "on", "on or off",
            "Whether virtual GPUs can reach each other's memory",
            [](Settings& settings, const std::string& value) {
              return choose(settings.virtualPeerAccess, value, {{"on", true}, {"off", false}});
            }},
    Setting{"ADSM_VIRTUAL_CHECK", "--virtual-check", "off", "off or a seed, such as 1",
            "Runs the virtual GPUs in checking mode",
            [](Settings& settings, const std::string& value) {
              settings.virtualCheckSeed = parseCount(value);
              return settings.virtualCheckSeed || lowered(value) == "off";
            }},
    Setting{"ADSM_MODEL", "--model", "off", "off, pcie2, pcie5, nvlink8, nvlink16 or the path of a profile",
            "The machine whose times the virtual GPUs model",
            [](Settings& settings, const std::string& value) {
              settings.model = lowered(value) == "off" ? "" : value;
              return true;
            }},
    Setting{"ADSM_VERIFY", "--verify", "off", "off or on",
            "Also runs each launch on one device with the analysis off, and reports a byte that differs",
            [](Settings& settings, const std::string& value) {
              return choose(settings.verify, value, {{"on", true}, {"off", false}});
            },
            "on"},
    Setting{"ADSM_EXPLAIN", "--explain", "", "a file name as for ADSM_STATS, or - for stderr",
            "Where to tell of each kernel's footprints and split",
            [](Settings& settings, const std::string& value) {
              settings.explainFile = value;
              return true;
            }},
    Setting{"ADSM_MEMORY_REPORT", "--memory-report", "", "a file name as for ADSM_STATS, or - for stderr",
            "Where to tell, at exit, where memory is and was",
            [](Settings& settings, const std::string& value) {
              settings.memoryReportFile = value;
              return true;
            },
            "-"},
    Setting{"ADSM_STATS", "--stats", "", "a file name; %p is the process id, %r the rank",
            "Where to write the counters, as JSON, at exit",
            [](Settings& settings, const std::string& value) {
              settings.statsFile = value;
              return true;
            }},
    Setting{"ADSM_TRACE", "--trace", "", "a file name as for ADSM_STATS",
            "Where to write a timeline for Perfetto, at exit",
            [](Settings& settings, const std::string& value) {
              settings.traceFile = value;
              return true;
            }},
};

}  // namespace

std::span<const Setting> settingTable() {
  return table;
}

Settings parseSettings(const std::map<std::string, std::string>& values, std::vector<std::string>& warnings) {
  std::array<std::string_view, table.size()> names;
  std::ranges::transform(table, names.begin(), &Setting::variable);
  for (const auto& [name, value] : values) {
    if (std::find(names.begin(), names.end(), name) != names.end()) continue;
    warnings.push_back(fmt::format("{} is not a setting; the settings are {}", name, fmt::join(names, ", ")));
  }

  Settings settings;
  for (const Setting& setting : table) {
    const auto given = values.find(std::string(setting.variable));
    std::string value = given != values.end() ? trimmed(given->second) : "";
    if (value.empty()) value = setting.defaultValue;
    if (!setting.apply(settings, value)) {
      throw Error(adsmErrorInvalidSetting,
                  fmt::format("{}={} is not valid; it takes {}", setting.variable, value, setting.values));
    }
  }
  return settings;
}

}  // namespace adsm::runtime
