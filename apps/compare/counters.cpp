#include <algorithm>
#include <boost/json/parse.hpp>
#include <fstream>
#include <sstream>

#include "apps/compare/results.hpp"

namespace adsm::compare {
namespace {

enum class Times : std::uint8_t { added, kept };

void add(json::value& sum, const json::value& more, Times times);

// Elements with one name add up; the others are lined up.
void addElements(json::array& sum, const json::array& more, Times times) {
  for (const json::value& element : more) {
    const json::value& name = lookUp(element, "/name");
    auto* const same =
        std::ranges::find(sum, name, [](const json::value& old) { return lookUp(old, "/name"); });
    if (name.is_null() || same == sum.end()) {
      sum.push_back(element);
    } else {
      add(*same, element, times);
    }
  }
}

void add(json::value& sum, const json::value& more, Times times) {
  if (sum.is_null()) {
    sum = more;
  } else if (sum.is_int64() && more.is_int64()) {
    sum.as_int64() += more.as_int64();
  } else if (sum.is_number() && more.is_number()) {
    sum = sum.to_number<double>() + more.to_number<double>();
  } else if (sum.is_array() && more.is_array()) {
    addElements(sum.as_array(), more.as_array(), times);
  } else if (sum.is_object() && more.is_object()) {
    for (const auto& [key, value] : more.as_object()) {
      json::value& old = sum.as_object()[key];
      const bool isKept = key == "machine" || key == "devices" || (key == "seconds" && times == Times::kept);
      if (!isKept || old.is_null()) add(old, value, times);
    }
  }
}

void scaleTimes(json::value& counters, double factor) {
  for (auto& time : counters.at("seconds").as_object()) {
    if (time.value().is_number()) time.value() = time.value().to_number<double>() * factor;
  }
}

}  // namespace

std::string counterFiles(const std::filesystem::path& folder) {
  return folder / "%r.%p";
}

json::value collectCounters(const std::filesystem::path& folder, double wallSeconds) {
  std::map<std::string, json::value> byRank;
  const std::set<std::filesystem::path> files(std::filesystem::directory_iterator(folder), {});
  for (const std::filesystem::path& file : files) {
    std::ostringstream text;
    text << std::ifstream(file).rdbuf();
    remove(file);
    std::error_code cutShort;
    json::value counters = json::parse(validText(text.str()), cutShort);
    if (!lookUp(counters, "/measured/seconds").is_object()) continue;
    counters.as_object()["processes"] = 1;
    add(byRank[file.stem()], counters, Times::added);
  }
  if (byRank.empty()) return nullptr;

  const auto slowest = std::ranges::max_element(
      byRank, {}, [](const auto& rank) { return numberAt(rank.second, "/measured/seconds/total"); });
  json::value sum = byRank.extract(slowest).mapped();
  for (const auto& [rank, counters] : byRank) add(sum, counters, Times::kept);

  // Processes that a script starts side by side cannot have taken longer than it did.
  const double total = numberAt(sum, "/seconds/total");
  if (textAt(sum, "/seconds/clock") == "wall" && total > wallSeconds)
    scaleTimes(sum.as_object()["measured"], wallSeconds / total);
  return sum;
}

}  // namespace adsm::compare
