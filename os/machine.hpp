// What the host is made of.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace adsm::os {

struct NumaNode {
  unsigned number;
  std::uint64_t memoryBytes;
  std::string processors;  // "0-15,32-47"
};

struct Machine {
  std::string system;  // "Linux 6.1.0 x86_64"
  std::string processorModel;
  int packages = 0, cores = 0, hardwareThreads = 0;
  std::vector<NumaNode> numaNodes;
  std::map<std::string, std::string>
      numaNodesNear;  // from a PCI address, "0000:3b:00.0", to a list such as "0-1"
};

// As hwloc sees it, so HWLOC_SYNTHETIC and HWLOC_XMLFILE can stand in for any machine. Throws if hwloc fails.
Machine describeMachine();

// Moves this thread to the processors nearest to a PCI device, among those that it may use. Does nothing if
// there are none, or hwloc does not know the device.
void runNear(const std::string& pciAddress);

// For each process and each PCI device, whether the process may run on a processor near the device. True
// where either is unknown.
std::vector<std::vector<bool>> nearness(const std::vector<int>& processes,
                                        const std::vector<std::string>& pciAddresses);

struct HugePages {
  std::string anonymousPolicy,
      sharedPolicy;              // Linux's words, such as "madvise"; "unavailable" if it has none
  bool forSharedMemory = false;  // a trial mapping of a memfd got a huge page
};

HugePages probeHugePages();

}  // namespace adsm::os
