// The program behind `adsm doctor`. It uses libadsm as any other program does.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "apps/doctor/measure.hpp"
#include "apps/doctor/self_test.hpp"
#include "libadsm/runtime/settings.hpp"
#include "os/machine.hpp"
#include "os/process.hpp"

namespace adsm::doctor {
namespace {

double gibibytes(std::uint64_t bytes) {
  return static_cast<double>(bytes) / (1 << 30);
}

void printHost(const os::Machine& machine) {
  fmt::print("Host\n  {}, {}\n  packages: {}, cores: {}, hardware threads: {}\n", machine.system,
             machine.processorModel, machine.packages, machine.cores, machine.hardwareThreads);
  for (const os::NumaNode& node : machine.numaNodes) {
    fmt::print("  NUMA node {}: {:.1f} GiB, processors {}\n", node.number, gibibytes(node.memoryBytes),
               node.processors);
  }
  const os::HugePages huge = os::probeHugePages();
  fmt::print("\nHuge pages\n  policy: {} for anonymous memory, {} for shared memory\n  {}\n",
             huge.anonymousPolicy, huge.sharedPolicy,
             huge.forSharedMemory
                 ? "a trial mapping got a huge page"
                 : "a trial mapping got none (MADV_COLLAPSE needs Linux 6.1); adsm works without "
                   "them, but protects memory more slowly");
}

runtime::Settings printSettings() {
  const std::map<std::string, std::string> given = os::environmentStartingWith("ADSM_");
  fmt::print("\nSettings\n");
  for (const runtime::Setting& setting : runtime::settingTable()) {
    const auto value = given.find(std::string(setting.variable));
    fmt::print(
        "  {:<26}{}\n", setting.variable,
        value != given.end() && !value->second.empty()
            ? value->second
            : fmt::format("{} (default)", setting.defaultValue.empty() ? "none" : setting.defaultValue));
  }
  std::vector<std::string> warnings;  // the runtime prints them
  return runtime::parseSettings(given, warnings);
}

int printDevices(const os::Machine& machine) {
  fmt::print("\nDevices\n");
  int count = 0;
  check(adsmGetDeviceCount(&count));
  for (int device = 0; device < count; ++device) {
    adsmDeviceInfo info{};
    check(adsmGetDeviceInfo(&info, device));
    std::string address = info.pciBusId;
    std::ranges::transform(address, address.begin(), [](unsigned char digit) { return std::tolower(digit); });
    const auto near = machine.numaNodesNear.find(address);
    std::vector<int> peers;
    for (int peer = 0; peer < count; ++peer) {
      if (peer != device && (info.peers >> peer & 1) != 0) peers.push_back(peer);
    }
    fmt::print("  {}: {}, sm_{}, {:.1f} GiB, driver's number {}{}\n", device, info.name, info.architecture,
               gibibytes(info.memoryBytes), info.ordinal,
               near == machine.numaNodesNear.end()
                   ? ""
                   : fmt::format(", PCI {}, near NUMA node {}", address, near->second));
    if (count > 1)
      fmt::print("     peer access: {}\n", peers.empty() ? "none" : fmt::to_string(fmt::join(peers, " ")));
  }
  return count;
}

bool runSelfTests(bool maySplit) {
  fmt::print("\nSelf-test\n");
  bool passed = true;
  for (const SelfTest& test : selfTests()) {
    try {
      fmt::print("  {:<11}ok: {}\n", test.name, test.run(maySplit));
    } catch (const std::exception& failure) {
      fmt::print("  {:<11}FAILED: {}\n", test.name, failure.what());
      passed = false;
    }
  }
  return passed;
}

bool examine() {
  fmt::print("adsm {}\n\n", ADSM_VERSION);
  const os::Machine machine = os::describeMachine();
  printHost(machine);
  const runtime::Settings settings = printSettings();
  // The self-test is too small for the cost model to split it.
  check(adsmConfigure("ADSM_SPLIT", "always"));
  const int devices = printDevices(machine);
  return runSelfTests(devices > 1 && settings.footprints);
}

void writeProfile(const char* path) {
  // A write after a kernel has read must fault.
  check(adsmConfigure("ADSM_PROTOCOL", "lazy"));
  const std::string profile = measureProfile();
  std::ofstream file(path);
  if (!(file << profile << std::flush))
    throw std::runtime_error(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  fmt::print("{}\nThis is now in {}. Use it with --model or ADSM_MODEL.\n", profile, path);
}

}  // namespace
}  // namespace adsm::doctor

// An argument is the file for a measured profile.
int main(int argc, char** argv) {
  if (argc > 1) {
    try {
      adsm::doctor::writeProfile(argv[1]);
      return EXIT_SUCCESS;
    } catch (const std::exception& failure) {
      std::fprintf(stderr, "adsm: no profile: %s\n", failure.what());
      return EXIT_FAILURE;
    }
  }
  // So that the runtime's messages stand where they belong, and a crash hides nothing, also in a log.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  bool healthy = false;
  try {
    healthy = adsm::doctor::examine();
  } catch (const std::exception& failure) {
    std::printf("  FAILED: %s\n", failure.what());
  }
  std::puts(healthy ? "\nadsm works here." : "\nadsm does not work here.");
  return healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}
