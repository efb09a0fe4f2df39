#include "apps/kernels/support.cuh"

namespace adsm::kernels {

double secondsPerStep(const Step& step, int steps) {
  cudaEvent_t start = nullptr, end = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));
  for (int done = 0; done < steps; ++done) step();
  finishKernels();
  check(cudaEventRecord(start));
  for (int done = 0; done < steps; ++done) step();
  check(cudaEventRecord(end));
  finishKernels();
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start, end));
  return milliseconds / 1e3 / steps;
}

}  // namespace adsm::kernels
