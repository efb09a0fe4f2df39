#include "os/machine.hpp"

#include <fmt/format.h>
#include <hwloc.h>
#include <hwloc/linux.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <memory>
#include <stdexcept>

namespace adsm::os {
namespace {

using Processors = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

std::string listOf(hwloc_const_bitmap_t set) {
  std::array<char, 256> text{};
  hwloc_bitmap_list_snprintf(text.data(), text.size(), set);
  return text.data();
}

// The word in brackets, in a file that reads "always [madvise] never".
std::string hugePagePolicy(const std::string& file) {
  std::ifstream words("/sys/kernel/mm/transparent_hugepage/" + file);
  for (std::string word; words >> word;) {
    if (word.starts_with('[')) return word.substr(1, word.size() - 2);
  }
  return "unavailable";
}

bool sharedMemoryCollapses() {
  constexpr std::size_t hugePage = 2 << 20;
  constexpr int collapse = 25;  // MADV_COLLAPSE, which older C libraries do not name
  const int file = memfd_create("adsm-probe", MFD_CLOEXEC);
  void* reserved = mmap(nullptr, 2 * hugePage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void* page = reserved;
  std::size_t room = 2 * hugePage;
  bool collapsed = false;
  if (file >= 0 && reserved != MAP_FAILED && ftruncate(file, hugePage) == 0 &&
      std::align(hugePage, hugePage, page, room) != nullptr &&
      mmap(page, hugePage, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == page) {
    *static_cast<volatile char*>(page) = 1;
    collapsed = madvise(page, hugePage, collapse) == 0;
  }
  if (reserved != MAP_FAILED) munmap(reserved, 2 * hugePage);
  if (file >= 0) close(file);
  return collapsed;
}

// Null if hwloc fails. Loaded once, and kept for threads that may outlive the process's destructors.
hwloc_topology_t theTopology() {
  static const hwloc_topology_t topology = []() -> hwloc_topology_t {
    hwloc_topology_t loaded = nullptr;
    if (hwloc_topology_init(&loaded) != 0) return nullptr;
    hwloc_topology_set_type_filter(loaded, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    return hwloc_topology_load(loaded) == 0 ? loaded : nullptr;
  }();
  return topology;
}

}  // namespace

void runNear(const std::string& pciAddress) {
  // Loading the topology takes milliseconds, which only a machine with several nodes repays.
  if (access("/sys/devices/system/node/node1", F_OK) != 0) return;
  hwloc_topology_t topology = theTopology();
  hwloc_obj_t card =
      topology != nullptr ? hwloc_get_pcidev_by_busidstring(topology, pciAddress.c_str()) : nullptr;
  if (card == nullptr) return;
  const Processors near(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  hwloc_get_cpubind(topology, near.get(), HWLOC_CPUBIND_THREAD);
  hwloc_bitmap_and(near.get(), near.get(), hwloc_get_non_io_ancestor_obj(topology, card)->cpuset);
  if (hwloc_bitmap_iszero(near.get()) == 0) hwloc_set_cpubind(topology, near.get(), HWLOC_CPUBIND_THREAD);
}

std::vector<std::vector<bool>> nearness(const std::vector<int>& processes,
                                        const std::vector<std::string>& pciAddresses) {
  std::vector near(processes.size(), std::vector(pciAddresses.size(), true));
  hwloc_topology_t topology = theTopology();
  const Processors bound(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (std::size_t process = 0; topology != nullptr && process < processes.size(); ++process) {
    // Its main thread: the runtime's own threads move to their GPUs.
    if (hwloc_linux_get_tid_cpubind(topology, processes[process], bound.get()) != 0) continue;
    for (std::size_t device = 0; device < pciAddresses.size(); ++device) {
      hwloc_obj_t card = hwloc_get_pcidev_by_busidstring(topology, pciAddresses[device].c_str());
      near[process][device] =
          card == nullptr ||
          hwloc_bitmap_intersects(bound.get(), hwloc_get_non_io_ancestor_obj(topology, card)->cpuset) != 0;
    }
  }
  return near;
}

Machine describeMachine() {
  hwloc_topology_t topology = theTopology();
  if (topology == nullptr) throw std::runtime_error("hwloc cannot read this machine's topology");

  Machine machine;
  utsname system{};
  uname(&system);
  machine.system = fmt::format("{} {} {}", system.sysname, system.release, system.machine);
  hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
  const char* model = package != nullptr ? hwloc_obj_get_info_by_name(package, "CPUModel") : nullptr;
  machine.processorModel = model != nullptr ? model : "unknown processor";
  machine.packages = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PACKAGE);
  machine.cores = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
  machine.hardwareThreads = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
  for (hwloc_obj_t node = hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, 0); node != nullptr;
       node = node->next_cousin) {
    machine.numaNodes.push_back({node->os_index, node->attr->numanode.local_memory, listOf(node->cpuset)});
  }
  for (hwloc_obj_t card = hwloc_get_next_pcidev(topology, nullptr); card != nullptr;
       card = card->next_cousin) {
    const auto& place = card->attr->pcidev;
    machine.numaNodesNear[fmt::format("{:04x}:{:02x}:{:02x}.{:x}", place.domain, place.bus, place.dev,
                                      place.func)] =
        listOf(hwloc_get_non_io_ancestor_obj(topology, card)->nodeset);
  }
  return machine;
}

HugePages probeHugePages() {
  return {hugePagePolicy("enabled"), hugePagePolicy("shmem_enabled"), sharedMemoryCollapses()};
}

}  // namespace adsm::os
