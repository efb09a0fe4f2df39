// k-means: a kernel gives each point its nearest centre, and the CPU makes new centres from points and
// labels. Least traffic: the points up once, and never down; each round, the centres up and the labels down.
#pragma once

#include "apps/bench/harness.cuh"

namespace adsm::bench::kmeans {

// Whole numbers under 1024, so that distances are exact.
inline float4 pointAt(int index) {
  const auto part = [&](int seed) { return static_cast<float>(noise(index, seed) >> 22); };
  return {part(0), part(1), part(2), part(3)};
}

__host__ __device__ inline int nearest(float4 point, const float4* centres, int count) {
  int best = 0;
  float least = INFINITY;
  for (int centre = 0; centre < count; ++centre) {
    const float4 to = centres[centre];
    const float x = to.x - point.x, y = to.y - point.y, z = to.z - point.z, w = to.w - point.w;
    const float distance = x * x + y * y + z * z + w * w;
    best = distance < least ? centre : best;
    least = distance < least ? distance : least;
  }
  return best;
}

__global__ void assign(int* labels, const float4* points, const float4* centres, int count) {
  labels[threadNumber()] = nearest(points[threadNumber()], centres, count);
}

inline std::vector<float4> means(const Array<float4>& points, const int* labels, int count) {
  std::vector<std::array<double, 5>> sums(count);
  for (int index = 0; index < points.count(); ++index) {
    const float4 point = points.host[index];
    std::array<double, 5>& sum = sums.at(labels[index]);
    sum = {sum[0] + point.x, sum[1] + point.y, sum[2] + point.z, sum[3] + point.w, sum[4] + 1};
  }
  std::vector<float4> centres;
  for (const std::array<double, 5>& sum : sums) {
    const auto mean = [&](int part) {
      return static_cast<float>(std::round(sum[part] / std::max(sum[4], 1.0)));
    };
    centres.push_back({mean(0), mean(1), mean(2), mean(3)});
  }
  return centres;
}

inline void workload(Run& run) {
  const Array<float4> points(run, run.words / 4), centres(run, 8 * run.work);
  const Array<int> labels(run, points.count());
  run.leastBytes = points.wholePages() + run.rounds * (centres.wholePages() + labels.wholePages());
  for (int index = 0; index < points.count(); ++index) points.host[index] = pointAt(index);
  points.upload();
  std::vector<float4> used, next(points.host, points.host + centres.count());
  run.eachRound(
      [&](int /*round*/) {
        used = next;
        std::ranges::copy(used, centres.host);
        centres.upload();
        assign<<<blocksFor(points.count()), threads>>>(labels.device, points.device, centres.device,
                                                       centres.count());
        labels.download();
        finish();
        next = means(points, labels.host, centres.count());
      },
      [&](int /*round*/) {
        run.read(labels.host, labels.count());
        for (int index = 0; index < points.count(); index += run.sampleStep()) {
          require(labels.host[index] == nearest(pointAt(index), used.data(), centres.count()),
                  "a label is wrong");
        }
      });
}

}  // namespace adsm::bench::kmeans
