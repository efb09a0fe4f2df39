// The forms in which the results are written out. Each takes the document of results.hpp.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>

#include "apps/compare/json.hpp"

namespace adsm::compare {

std::string tableOf(const json::value& document);
std::string csvOf(const json::value& document);
std::string htmlOf(const json::value& document);
bool canMakeHtml();  // false if adsm was built without the plotting library

std::string sizeText(double bytes);
// With a mark in place of each character that a terminal would obey.
std::string printable(std::string_view text);

// Opened before anything runs, so that a mistake costs no time; an old file stays until there is a new text.
class ReportFile {
 public:
  explicit ReportFile(const std::string& name);  // "-" is stdout; throws if it cannot be written
  ReportFile(const ReportFile&) = delete;
  ~ReportFile();

  bool isStandardOutput() const { return file_ == stdout; }
  bool isSameAs(const ReportFile& other) const;
  void write(std::string_view text);  // throws

 private:
  bool isStream() const { return file_ == stdout || file_ == stderr; }

  std::string name_;
  bool isUnused_ = false;  // it was made here, and has no text yet
  std::FILE* file_;
};

}  // namespace adsm::compare
