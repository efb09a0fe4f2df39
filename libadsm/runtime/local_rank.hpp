// Processes that mpirun or Slurm starts on one node share its GPUs out.
#pragma once

#include <optional>
#include <vector>

namespace adsm::runtime {

struct LocalRank {
  int rank = 0;
  int ranks = 1;  // on this node; 0 if the launcher does not say
};

LocalRank localRankFromEnvironment();
int globalRankFromEnvironment();

// Ordinals of this process's GPUs: an even share, or one that it shares with other ranks if they outnumber
// the GPUs.
std::vector<int> shareOfGpus(int gpus, LocalRank local);

}  // namespace adsm::runtime
