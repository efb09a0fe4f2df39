// Processes that mpirun or Slurm starts on one node share its GPUs out.
#pragma once

#include <optional>
#include <string>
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
// As many as that, but first those that are near: near[rank][gpu].
std::vector<int> nearestGpus(const std::vector<std::vector<bool>>& near, int rank);

// What adsmShareDevices says. Any thread may call these.
void setLocalProcesses(int rank, std::vector<int> processes);
std::vector<int> chooseGpus(const std::vector<std::string>& pciAddresses);

}  // namespace adsm::runtime
