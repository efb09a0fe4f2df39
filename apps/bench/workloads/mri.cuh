// The two sums of MRI reconstruction from samples off the grid. For each voxel x, over the samples k:
//   Q = sum of |phi|^2 exp(2 pi i k.x)        FHd = sum of conj(phi) d exp(2 pi i k.x)
// A first kernel makes the weights, and a second adds a batch of samples to every voxel.
// Least traffic: the voxels' places up once; each round, the samples up and the image down.
#pragma once

#include "apps/bench/harness.cuh"

namespace adsm::bench::mri {

struct Sample {
  float3 k;
  float2 phi, d;
};

inline float3 placeOf(int voxel) {
  return {fraction(voxel, 1) - 0.5F, fraction(voxel, 2) - 0.5F, fraction(voxel, 3) - 0.5F};
}

inline Sample sampleAt(int index, int round) {
  const auto part = [&](int number) { return 2 * fraction(index, 8 * round + number) - 1; };
  return {{part(0), part(1), part(2)}, {part(3), part(4)}, {part(5), part(6)}};
}

struct Q {
  __host__ __device__ static float2 weight(Sample of) {
    return {of.phi.x * of.phi.x + of.phi.y * of.phi.y, 0};
  }
};

struct Fhd {
  __host__ __device__ static float2 weight(Sample of) {
    return {of.phi.x * of.d.x + of.phi.y * of.d.y, of.phi.x * of.d.y - of.phi.y * of.d.x};
  }
};

__host__ __device__ inline float2 addWave(float2 sum, float2 weight, float3 k, float3 place) {
  const float angle = 6.2831853F * (k.x * place.x + k.y * place.y + k.z * place.z);
#ifdef __CUDA_ARCH__
  const float cosine = __cosf(angle), sine = __sinf(angle);
#else
  const float cosine = std::cos(angle), sine = std::sin(angle);
#endif
  return {sum.x + weight.x * cosine - weight.y * sine, sum.y + weight.y * cosine + weight.x * sine};
}

template <typename Sum>
__global__ void weigh(float2* weights, const Sample* samples, int count) {
  if (threadNumber() < count) weights[threadNumber()] = Sum::weight(samples[threadNumber()]);
}

__global__ void addBatch(float2* image, const float3* places, const Sample* samples, const float2* weights,
                         int count) {
  const float3 place = places[threadNumber()];
  float2 sum = image[threadNumber()];
  for (int index = 0; index < count; ++index) sum = addWave(sum, weights[index], samples[index].k, place);
  image[threadNumber()] = sum;
}

template <typename Sum, int batches>
void workload(Run& run) {
  const int voxels = run.words / 8;
  const Array<float3> places(run, voxels);
  const Array<float2> image(run, voxels);
  const Array<Sample> samples(run, 8 * run.work);
  const Array<float2> weights(run, samples.count(), Users::kernels);
  run.leastBytes = places.wholePages() + run.rounds * (samples.wholePages() + image.wholePages());
  for (int voxel = 0; voxel < voxels; ++voxel) places.host[voxel] = placeOf(voxel);
  places.upload();
  run.eachRound(
      [&](int round) {
        for (int index = 0; index < samples.count(); ++index) samples.host[index] = sampleAt(index, round);
        samples.upload();
        image.clear();
        weigh<Sum><<<blocksFor(samples.count()), threads>>>(weights.device, samples.device, samples.count());
        const int batch = samples.count() / batches;
        for (int first = 0; first < samples.count(); first += batch) {
          addBatch<<<blocksFor(voxels), threads>>>(image.device, places.device, samples.device + first,
                                                   weights.device + first, batch);
        }
        image.download();
        finish();
        run.read(image.host, voxels);
      },
      [&](int round) {
        for (int voxel = 0; voxel < voxels; voxel += run.sampleStep() / 2) {
          float2 sum{};
          for (int index = 0; index < samples.count(); ++index) {
            const Sample sample = sampleAt(index, round);
            sum = addWave(sum, Sum::weight(sample), sample.k, placeOf(voxel));
          }
          const float error = std::hypot(image.host[voxel].x - sum.x, image.host[voxel].y - sum.y);
          require(error < 1e-4 * samples.count(), "a voxel is wrong");
        }
      });
}

}  // namespace adsm::bench::mri
