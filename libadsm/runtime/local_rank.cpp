#include "libadsm/runtime/local_rank.hpp"

#include <adsm/adsm.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <mutex>
#include <sstream>
#include <string>
#include <string_view>

#include "os/machine.hpp"

namespace adsm::runtime {
namespace {

struct Launcher {
  const char *rank, *localRank, *localRanks;
};

constexpr Launcher slurm{"SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"};

// mpirun comes first, since it may run inside a Slurm job.
constexpr std::array launchers{
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    Launcher{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
    Launcher{"PMI_RANK", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    slurm,
};

std::optional<int> leadingNumber(std::string_view text) {
  int result = 0;
  const bool valid = std::from_chars(text.data(), text.data() + text.size(), result).ec == std::errc{};
  return valid && result >= 0 ? std::optional(result) : std::nullopt;
}

std::optional<int> number(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? leadingNumber(value) : std::nullopt;
}

// Slurm writes "4(x2),3" for two nodes of four tasks and one of three.
int tasksOnNode(const char* list, int node) {
  std::istringstream groups(list);
  for (std::string group; std::getline(groups, group, ',');) {
    const std::size_t times = group.find('x');
    node -= times != std::string::npos ? leadingNumber(group.substr(times + 1)).value_or(1) : 1;
    if (node < 0) return leadingNumber(group).value_or(0);
  }
  return 0;
}

LocalRank slurmRank(int rank) {
  const char* tasks = std::getenv(slurm.localRanks);
  // A batch script is no step, and has the job's GPUs to itself. With --gpus-per-task, Slurm has already
  // shared them out.
  if (tasks == nullptr || std::getenv("SLURM_GPUS_PER_TASK") != nullptr) return {};
  return {rank, tasksOnNode(tasks, number("SLURM_NODEID").value_or(0))};
}

struct LocalProcesses {
  std::mutex mutex;
  int rank = 0;
  std::vector<int> ids;
};

LocalProcesses& localProcesses() {
  static LocalProcesses& processes = *new LocalProcesses;
  return processes;
}

}  // namespace

LocalRank localRankFromEnvironment() {
  for (const Launcher& launcher : launchers) {
    const std::optional<int> rank = number(launcher.localRank);
    if (!rank) continue;
    if (&launcher == &launchers.back()) return slurmRank(*rank);
    return {*rank, number(launcher.localRanks).value_or(0)};
  }
  return {};
}

int globalRankFromEnvironment() {
  for (const Launcher& launcher : launchers) {
    if (const auto rank = number(launcher.rank)) return *rank;
  }
  return 0;
}

std::vector<int> shareOfGpus(int gpus, LocalRank local) {
  if (gpus == 0) return {};
  if (local.ranks <= local.rank || local.ranks > gpus) return {local.rank % gpus};
  std::vector<int> share;
  for (int gpu = gpus * local.rank / local.ranks;
       gpu < gpus * (local.rank + 1) / local.ranks && share.size() < ADSM_MAX_DEVICES; ++gpu) {
    share.push_back(gpu);
  }
  return share;
}

std::vector<int> nearestGpus(const std::vector<std::vector<bool>>& near, int rank) {
  const int ranks = static_cast<int>(near.size()), gpus = static_cast<int>(near.front().size());
  const auto isIndifferent = [gpus](const std::vector<bool>& row) {
    return std::ranges::count(row, true) % gpus == 0;
  };
  if (std::ranges::all_of(near, isIndifferent)) return shareOfGpus(gpus, {rank, ranks});

  // Every rank works out the same deal: one GPU a turn, near ones in the first rounds, and any in the rest.
  const int mostUsers = (ranks + gpus - 1) / gpus;
  std::vector<int> users(gpus), wanted(ranks), share;
  for (int taker = 0; taker < ranks; ++taker)
    wanted[taker] = static_cast<int>(shareOfGpus(gpus, {taker, ranks}).size());
  for (int turn = 0; turn < 2 * gpus * ranks; ++turn) {
    const int taker = turn % ranks;
    int best = -1;
    for (int gpu = 0; gpu < gpus && wanted[taker] > 0; ++gpu) {
      const bool suits = users[gpu] < mostUsers && (near[taker][gpu] || turn >= gpus * ranks);
      if (suits && (best < 0 || users[gpu] < users[best])) best = gpu;
    }
    if (best < 0) continue;
    ++users[best];
    --wanted[taker];
    if (taker == rank) share.push_back(best);
  }
  return share;
}

void setLocalProcesses(int rank, std::vector<int> processes) {
  LocalProcesses& local = localProcesses();
  const std::lock_guard lock(local.mutex);
  local.rank = rank;
  local.ids = std::move(processes);
}

std::vector<int> chooseGpus(const std::vector<std::string>& pciAddresses) {
  LocalProcesses& local = localProcesses();
  const std::lock_guard lock(local.mutex);
  const LocalRank launched = localRankFromEnvironment();
  // The launcher may know of further ranks, or Slurm have shared the GPUs out.
  const bool areAll =
      std::ssize(local.ids) >= launched.ranks && std::getenv("SLURM_GPUS_PER_TASK") == nullptr;
  if (!areAll || local.ids.size() < 2 || pciAddresses.size() < 2)
    return shareOfGpus(static_cast<int>(pciAddresses.size()), launched);
  return nearestGpus(os::nearness(local.ids, pciAddresses), local.rank);
}

}  // namespace adsm::runtime
