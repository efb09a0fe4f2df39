#include "apps/cli/progress.hpp"

#include <fmt/format.h>

#include <utility>

#include "os/supervisor.hpp"

namespace adsm::cli {

void Progress::show(std::size_t done, std::size_t total, const std::string& doing) {
  constexpr std::size_t barWidth = 20;
  const int width = os::errorTerminalWidth();
  if (width == 0) return;
  const auto seconds = duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - start_).count();
  const std::string line =
      fmt::format("[{:<{}}] {}/{} {}:{:02} {}", std::string(barWidth * done / total, '#'), barWidth, done,
                  total, seconds / 60, seconds % 60, doing);
  std::fputs(fmt::format("\r{:.{}}\033[K", line, width - 1).c_str(), stderr);
  isShown_ = true;
}

void Progress::clear() {
  if (std::exchange(isShown_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace adsm::cli
