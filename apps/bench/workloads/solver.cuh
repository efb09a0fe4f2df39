// Jacobi's method for 8 x[i] - x[i - 1] - x[i + 1] = b[i]. After each launch the CPU reads one word, the
// residual, to see whether it may stop. Least traffic, each round: b up, a page down for each launch, and x
// down.
#pragma once

#include "apps/bench/harness.cuh"

namespace adsm::bench::solver {

constexpr int mostIterations = 64;
constexpr float tolerance = 1e-3F;

// Floats that are not negative are ordered as their bits are.
__global__ void iterate(float* next, const float* x, const float* b, int count, unsigned* residual) {
  __shared__ unsigned largest;
  if (threadIdx.x == 0) largest = 0;
  __syncthreads();
  const int row = threadNumber();
  const float value = (b[row] + (row > 0 ? x[row - 1] : 0) + (row < count - 1 ? x[row + 1] : 0)) / 8;
  next[row] = value;
  atomicMax(&largest, __float_as_uint(8 * fabsf(value - x[row])));
  __syncthreads();
  if (threadIdx.x == 0) atomicMax(residual, largest);
}

inline void workload(Run& run) {
  const int count = run.words / 8;
  const Array<float> b(run, count), x[] = {{run, count}, {run, count}};
  const Array<float> residuals(run, mostIterations);
  const auto solution = [&](int row, int round) {
    return row < 0 || row == count ? 0 : fraction(row, round);
  };
  const Array<float>*now = x, *next = x + 1;
  now->clear();
  run.eachRound(
      [&](int round) {
        for (int row = 0; row < count; ++row) {
          b.host[row] = 8 * solution(row, round) - solution(row - 1, round) - solution(row + 1, round);
        }
        b.upload();
        residuals.clear();
        int done = 0;
        do {
          require(done < mostIterations, "the solver does not converge");
          iterate<<<blocksFor(count), threads>>>(next->device, now->device, b.device, count,
                                                 reinterpret_cast<unsigned*>(residuals.device + done));
          std::swap(now, next);
          residuals.download({done, done + 1});
          finish();
        } while (residuals.host[done++] > tolerance);
        now->download();
        finish();
        run.read(now->host, count);
        run.leastBytes += b.wholePages() + done * pageBytes + now->wholePages();
      },
      [&](int round) {
        for (int row = 0; row < count; ++row) {
          require(std::abs(now->host[row] - solution(row, round)) < tolerance, "the solution is wrong");
        }
      });
}

}  // namespace adsm::bench::solver
