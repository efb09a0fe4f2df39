#include "libadsm/runtime/local_rank.hpp"

#include <adsm/adsm.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <sstream>
#include <string>
#include <string_view>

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

}  // namespace adsm::runtime
