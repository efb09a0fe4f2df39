#include "os/readable.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "os/pages.hpp"

namespace adsm::os {

// rt_sigprocmask reads its set before it checks the operation, and no sandbox forbids it.
bool isReadable(std::uint64_t address, std::uint64_t bytes) {
  constexpr int noOperation = -1;
  constexpr std::uint64_t setBytes = 8;
  for (std::uint64_t page = address - address % pageBytes(); page < address + bytes; page += pageBytes()) {
    syscall(SYS_rt_sigprocmask, noOperation, page + setBytes, nullptr, setBytes);
    if (errno == EFAULT) return false;
  }
  return true;
}

}  // namespace adsm::os
