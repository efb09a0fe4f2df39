#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "os/signals.hpp"

namespace adsm::os {

void say(const char* message) {
  const auto piece = [](const char* text) { return iovec{const_cast<char*>(text), std::strlen(text)}; };
  const std::array pieces{piece("adsm: "), piece(message), piece("\n")};
  [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, pieces.data(), pieces.size());
}

void die(const char* message) {
  say(message);
  std::abort();
}

}  // namespace adsm::os
