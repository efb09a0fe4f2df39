// The Coulomb potential on a plane through moving atoms.
// Least traffic, each round: the atoms up and the plane down.
#pragma once

#include "apps/bench/harness.cuh"

namespace adsm::bench::coulomb {

constexpr int width = 1024;

inline float4 atomAt(int index, int round) {
  return {width * fraction(index, round), width * fraction(index, round + 100), 1 + 9 * fraction(index, 200),
          1 + fraction(index, 300)};
}

__host__ __device__ inline float potentialOf(float4 atom, int x, int y) {
  const float dx = atom.x - x, dy = atom.y - y;
  return atom.w / sqrtf(dx * dx + dy * dy + atom.z * atom.z);
}

__global__ void sumPotentials(float* plane, const float4* atoms, int atomCount) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int atom = 0; atom < atomCount; ++atom) sum += potentialOf(atoms[atom], x, y);
  plane[y * width + x] = sum;
}

inline void workload(Run& run) {
  const Array<float4> atoms(run, 8 * run.work);
  const Array<float> plane(run, run.words / 2);
  run.leastBytes = run.rounds * (atoms.wholePages() + plane.wholePages());
  run.eachRound(
      [&](int round) {
        for (int atom = 0; atom < atoms.count(); ++atom) atoms.host[atom] = atomAt(atom, round);
        atoms.upload();
        sumPotentials<<<dim3(width / 16, plane.count() / width / 16), dim3(16, 16)>>>(
            plane.device, atoms.device, atoms.count());
        plane.download();
        finish();
        run.read(plane.host, plane.count());
      },
      [&](int round) {
        for (int point = 0; point < plane.count(); point += run.sampleStep()) {
          double sum = 0;
          for (int atom = 0; atom < atoms.count(); ++atom) {
            sum += potentialOf(atomAt(atom, round), point % width, point / width);
          }
          require(std::abs(plane.host[point] - sum) < 1e-3 * sum, "a potential is wrong");
        }
      });
}

}  // namespace adsm::bench::coulomb
