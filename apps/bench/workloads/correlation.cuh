// The two-point angular correlation of a catalogue of galaxies with random points on the sky: a histogram of
// the angles of all pairs. Each thread block makes its own, and the CPU adds them. Least traffic: the
// catalogue up once, though the CPU writes it twice; each round, the random points up and the histograms
// down.
#pragma once

#include <span>

#include "apps/bench/harness.cuh"

namespace adsm::bench::correlation {

constexpr int bins = 16;

inline float3 pointAt(int index, int seed) {
  return {fraction(index, 3 * seed) - 0.5F, fraction(index, 3 * seed + 1) - 0.5F,
          fraction(index, 3 * seed + 2) + 0.01F};
}

inline float3 normalised(float3 point) {
  const float length = std::sqrt(point.x * point.x + point.y * point.y + point.z * point.z);
  return {point.x / length, point.y / length, point.z / length};
}

// Each bin halves 1 - cos(angle). With the fused operations spelt out, the CPU and a GPU agree.
__host__ __device__ inline int binOf(float3 first, float3 second) {
  const float gap = fmaf(-first.x, second.x, fmaf(-first.y, second.y, fmaf(-first.z, second.z, 1)));
  int bin = 0;
  for (int edge = 0; edge < bins - 1; ++edge) bin += gap < 1.0F / (1 << edge);
  return bin;
}

__global__ void countPairs(unsigned* histograms, const float3* galaxies, const float3* points, int count) {
  __shared__ unsigned histogram[bins];
  if (threadIdx.x < bins) histogram[threadIdx.x] = 0;
  __syncthreads();
  const float3 galaxy = galaxies[threadNumber()];
  for (int point = 0; point < count; ++point) atomicAdd(&histogram[binOf(galaxy, points[point])], 1);
  __syncthreads();
  if (threadIdx.x < bins) histograms[blockIdx.x * bins + threadIdx.x] = histogram[threadIdx.x];
}

inline void workload(Run& run) {
  const Array<float3> galaxies(run, run.words / 8), points(run, 4 * run.work);
  const int blocks = blocksFor(galaxies.count());
  const Array<unsigned> histograms(run, blocks * bins);
  run.leastBytes = galaxies.wholePages() + run.rounds * (points.wholePages() + histograms.wholePages());
  for (int index = 0; index < galaxies.count(); ++index) galaxies.host[index] = pointAt(index, 0);
  std::transform(galaxies.host, galaxies.host + galaxies.count(), galaxies.host, normalised);
  galaxies.upload();
  std::array<std::uint64_t, bins> total{};
  run.eachRound(
      [&](int round) {
        for (int index = 0; index < points.count(); ++index) {
          points.host[index] = normalised(pointAt(index, round + 1));
        }
        points.upload();
        countPairs<<<blocks, threads>>>(histograms.device, galaxies.device, points.device, points.count());
        histograms.download();
        finish();
        for (int index = 0; index < histograms.count(); ++index)
          total[index % bins] += histograms.host[index];
      },
      [&](int round) {
        for (int block = 0; block < blocks; block += 61 * run.work) {
          std::array<unsigned, bins> expected{};
          for (int pair = 0; pair < threads * points.count(); ++pair) {
            ++expected[binOf(normalised(pointAt(block * threads + pair % threads, 0)),
                             normalised(pointAt(pair / threads, round + 1)))];
          }
          require(std::ranges::equal(expected, std::span(histograms.host + block * bins, bins)),
                  "a histogram is wrong");
        }
      });
  for (const std::uint64_t pairs : total) run.digest = 31 * run.digest + pairs;
}

}  // namespace adsm::bench::correlation
