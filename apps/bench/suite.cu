// Runs one workload in one way, and prints what it measured as NAME=VALUE pairs. This one object is linked
// both to libadsm and to NVIDIA's runtime.
#include <cinttypes>
#include <string_view>

#include "apps/bench/workloads/correlation.cuh"
#include "apps/bench/workloads/coulomb.cuh"
#include "apps/bench/workloads/filter.cuh"
#include "apps/bench/workloads/kmeans.cuh"
#include "apps/bench/workloads/mri.cuh"
#include "apps/bench/workloads/petri.cuh"
#include "apps/bench/workloads/sad.cuh"
#include "apps/bench/workloads/solver.cuh"
#include "apps/bench/workloads/sparse.cuh"
#include "apps/bench/workloads/stencil.cuh"
#include "apps/bench/workloads/vectors.cuh"

namespace adsm::bench {
namespace {

struct Workload {
  const char* name;
  const char* boundBy;  // only those bound by "transfers" have a pipelined way
  void (*run)(Run&);
};

constexpr Workload workloads[] = {
    {"coulomb", "compute", coulomb::workload},
    {"mri_q", "compute", mri::workload<mri::Q, 1>},
    {"mri_fhd", "compute", mri::workload<mri::Fhd, 4>},
    {"sad", "compute", sad::workload},
    {"correlation", "compute", correlation::workload},
    {"petri", "compute", petri::workload},
    {"kmeans", "cpu", kmeans::workload},
    {"solver", "latency", solver::workload},
    {"stencil", "transfers", stencil::workload},
    {"sparse", "transfers", sparse::workload},
    {"filter", "transfers", filter::workload},
    {"add", "transfers", vectors::add},
    {"scale", "transfers", vectors::scaleInPlace},
};
constexpr std::string_view ways[] = {"shared", "pageable", "pinned", "pipelined"};  // in the order of Way

constexpr const char* usage =
    "usage: suite WORKLOAD [shared|pageable|pinned|pipelined [MIB [WORK [ROUNDS]]]]\n"
    "       suite --list | --device-name";

int number(const char* text, int least, int most) {
  char* rest = nullptr;
  const long value = std::strtol(text, &rest, 10);
  if (*rest == '\0' && value >= least && value <= most) return static_cast<int>(value);
  std::fprintf(stderr, "%s is not a number from %d to %d\n%s\n", text, least, most, usage);
  std::exit(2);
}

void report(Run& run) {
  // The first round loads kernels, and touches and pins pages.
  std::vector<double>& seconds = run.roundSeconds;
  std::sort(seconds.begin() + 1, seconds.end());
  // The first line is the same in every run.
  std::printf("digest=x%" PRIx64 " least=%" PRIu64 "\nround_seconds=%.6f check_seconds=%.6f", run.digest,
              run.leastBytes, seconds[(seconds.size() + 1) / 2], run.checkSeconds);
  if (adsmGetStats != nullptr) {
    adsmStats stats{};
    stats.size = sizeof stats;
    require(adsmGetStats(&stats) == adsmSuccess, "cannot read adsm's counters");
    std::printf(" up=%" PRIu64 " down=%" PRIu64 " between=%" PRIu64 " faults=%" PRIu64 " devices=%" PRIu64,
                stats.hostToDeviceBytes, stats.deviceToHostBytes,
                stats.deviceToDeviceBytes + stats.remoteBytes, stats.readFaults + stats.writeFaults,
                stats.deviceCount);
  }
  std::puts("");
}

int dispatch(int argc, char** argv) {
  const auto argument = [&](int index, const char* fallback) {
    return index < argc ? argv[index] : fallback;
  };
  const std::string_view name = argument(1, "");
  Run run;
  run.words = number(argument(3, "64"), 1, 4096) * (1 << 18);
  run.work = number(argument(4, "1"), 1, 4096);
  run.rounds = number(argument(5, "4"), 2, 1000);
  if (name == "--list") {
    for (const Workload& workload : workloads) std::printf("%s %s\n", workload.name, workload.boundBy);
    return 0;
  }
  if (name == "--device-name") {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, 0));
    std::puts(properties.name);
    return 0;
  }
  const Workload* workload = std::ranges::find(workloads, name, &Workload::name);
  const std::string_view* way = std::ranges::find(ways, argument(2, "shared"));
  if (workload == std::end(workloads) || way == std::end(ways) || argc > 6) {
    std::fprintf(stderr, "%s\n", usage);
    return 2;
  }
  run.way = static_cast<Way>(way - ways);
  require(run.way != Way::pipelined || workload->boundBy == std::string_view("transfers"),
          "only a workload that is bound by transfers has a pipelined way");
  beginPhase("set-up");
  workload->run(run);
  report(run);
  return 0;
}

}  // namespace
}  // namespace adsm::bench

int main(int argc, char** argv) {
  return adsm::bench::dispatch(argc, argv);
}
