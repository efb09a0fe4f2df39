// Many runs of a stochastic Petri net: a ring of places, where a transition that fires moves a token to the
// next. The markings are large and only kernels use them. The CPU reads a sum for each thread block after
// each launch. Least traffic, each launch: the sums down.
#pragma once

#include "apps/bench/harness.cuh"

namespace adsm::bench::petri {

constexpr int places = 8, launchesPerRound = 2;

struct Marking {
  int tokens[places];

  __host__ __device__ void step(int net, int time) {
    const unsigned chance = noise(net, time) >> 16;
    for (int place = 0; place < places; ++place) {
      const int fires = tokens[place] > 0 && (chance >> place & 1) != 0;
      tokens[place] -= fires;
      tokens[(place + 1) % places] += fires;
    }
  }

  __host__ __device__ int progress() const {
    int sum = 0;
    for (int place = 0; place < places; ++place) sum += place * tokens[place];
    return sum;
  }
};

__host__ __device__ inline Marking initialMarking() {
  return {{12, 0, 0, 0, 3}};
}

__global__ void startNets(Marking* markings) {
  markings[threadNumber()] = initialMarking();
}

__global__ void simulate(Marking* markings, int* sums, int time, int steps) {
  __shared__ int sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  Marking marking = markings[threadNumber()];
  for (int step = 0; step < steps; ++step) marking.step(threadNumber(), time + step);
  markings[threadNumber()] = marking;
  atomicAdd(&sum, marking.progress());
  __syncthreads();
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

inline void workload(Run& run) {
  const Array<Marking> markings(run, run.words / places, Users::kernels);
  const Array<int> sums(run, blocksFor(markings.count()));
  run.leastBytes = run.rounds * launchesPerRound * sums.wholePages();
  startNets<<<sums.count(), threads>>>(markings.device);
  int time = 0;
  run.eachRound(
      [&](int /*round*/) {
        for (int launch = 0; launch < launchesPerRound; ++launch) {
          simulate<<<sums.count(), threads>>>(markings.device, sums.device, time, 4 * run.work);
          time += 4 * run.work;
          sums.download();
          finish();
          run.read(sums.host, sums.count());
        }
      },
      [&](int /*round*/) {
        for (int block = 0; block < sums.count(); block += run.sampleStep()) {
          int sum = 0;
          for (int net = block * threads; net < (block + 1) * threads; ++net) {
            Marking marking = initialMarking();
            for (int step = 0; step < time; ++step) marking.step(net, step);
            sum += marking.progress();
          }
          require(sums.host[block] == sum, "the nets' progress is wrong");
        }
      });
}

}  // namespace adsm::bench::petri
