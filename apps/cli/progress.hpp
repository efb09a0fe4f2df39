#pragma once

#include <chrono>
#include <string>

namespace adsm::cli {

// One line on stderr, if that is a terminal. It is gone when this is.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  ~Progress() { clear(); }

  void show(std::size_t done, std::size_t total, const std::string& doing);
  void clear();

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool isShown_ = false;
};

}  // namespace adsm::cli
