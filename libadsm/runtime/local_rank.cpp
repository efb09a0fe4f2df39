#include "libadsm/runtime/local_rank.hpp"

#include <adsm/adsm.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <string_view>

namespace adsm::runtime {
namespace {

struct Launcher {
  const char *rank, *localRank, *localRanks;
};

// mpirun comes first, since it may run inside a Slurm job.
constexpr std::array launchers{
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    Launcher{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
    Launcher{"PMI_RANK", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    Launcher{"SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"},
};

// Slurm writes "4(x2)" for two nodes of four, and a list where nodes differ, which gives no one number.
std::optional<int> number(const char* variable) {
  const char* value = std::getenv(variable);
  const std::string_view text = value != nullptr ? value : "";
  int result = 0;
  if (text.find(',') != std::string_view::npos ||
      std::from_chars(text.data(), text.data() + text.size(), result).ec != std::errc{} || result < 0) {
    return std::nullopt;
  }
  return result;
}

}  // namespace

LocalRank localRankFromEnvironment() {
  for (const Launcher& launcher : launchers) {
    if (const auto rank = number(launcher.localRank)) return {*rank, number(launcher.localRanks).value_or(0)};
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
