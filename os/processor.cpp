#include "os/processor.hpp"

#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>
#include <thread>

namespace adsm::os {
namespace {

std::string readIdentity() {
  std::string identity;
  std::ifstream information("/proc/cpuinfo");
  for (std::string line; std::getline(information, line) && !line.empty();) {
    for (const char* field : {"model", "flags", "Features", "CPU part"}) {
      if (line.starts_with(field)) identity += line;
    }
  }
  // Without /proc, no two machines are taken to be alike.
  utsname names{};
  uname(&names);
  return identity.empty() ? std::string(names.machine) + names.nodename : identity;
}

}  // namespace

unsigned usableProcessors() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

const std::string& processorIdentity() {
  static const std::string& identity = *new std::string(readIdentity());  // other threads may outlive main
  return identity;
}

}  // namespace adsm::os
