// A large table that stays on the GPU. Between launches the CPU changes a few scattered words, and a kernel
// sums the table by sections. The usual program copies all of it each time; the pipelined one copies just
// those words. Least traffic: the table up once; for each later launch, the changed pages up; for each
// launch, the sums down.
#pragma once

#include <set>

#include "apps/bench/harness.cuh"

namespace adsm::bench::sparse {

constexpr int launchesPerRound = 4, changesPerLaunch = 32, wordsPerThread = 16;
constexpr int section = threads * wordsPerThread;

__global__ void sumSections(unsigned* sums, const unsigned* table) {
  __shared__ unsigned total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  unsigned sum = 0;
  for (int word = 0; word < wordsPerThread; ++word)
    sum += table[blockIdx.x * section + word * threads + threadIdx.x];
  atomicAdd(&total, sum);
  __syncthreads();
  if (threadIdx.x == 0) sums[blockIdx.x] = total;
}

inline void workload(Run& run) {
  const Array<unsigned> table(run, run.words), sums(run, run.words / section);
  std::vector<unsigned> expected(sums.count());
  for (int index = 0; index < table.count(); ++index) {
    table.host[index] = noise(index, 0);
    expected[index / section] += noise(index, 0);
  }
  const auto sumUp = [&] {
    sumSections<<<sums.count(), threads>>>(sums.device, table.device);
    sums.download();
    finish();
    require(std::equal(expected.begin(), expected.end(), sums.host), "a section's sum is wrong");
    run.read(sums.host, sums.count());
    run.leastBytes += sums.wholePages();
  };
  table.upload();
  run.leastBytes = table.wholePages();
  sumUp();
  run.eachRound(
      [&](int round) {
        for (int launch = 0; launch < launchesPerRound; ++launch) {
          std::set<std::size_t> pages;
          for (int change = 1; change <= changesPerLaunch; ++change) {
            const int index = noise(change, round * launchesPerRound + launch) % table.count();
            table.host[index] += change;
            expected[index / section] += change;
            pages.insert(index * sizeof(unsigned) / pageBytes);
            if (run.way == Way::pipelined) table.upload({index, index + 1});
          }
          if (run.way != Way::pipelined) table.upload();
          run.leastBytes += pages.size() * pageBytes;
          sumUp();
        }
      },
      [](int /*round*/) {});
}

}  // namespace adsm::bench::sparse
