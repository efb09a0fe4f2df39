// rounds MODE: work whose copies and faults can be counted by hand.
#include <adsm/adsm.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

constexpr int count = 1 << 18;  // 1 MiB of them

__global__ void add(int* sums, const int* terms) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  sums[index] += terms[index];
}

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

// Each round, the CPU rewrites what the kernel has just written.
void bounce(int* sums, int* terms) {
  for (int index = 0; index < count; ++index) sums[index] = terms[index] = 1;
  for (int round = 0; round < 4; ++round) {
    require(adsmPhaseBegin(round < 3 ? "round" : "last \"one\"\n\xff") == adsmSuccess);
    add<<<count / 256, 256>>>(sums, terms);
    for (int index = 0; index < count; ++index) require(--sums[index] == 1);
    require(adsmPhaseEnd() == adsmSuccess);
  }
  add<<<1, 1>>>(terms, terms);
}

// Arrays of many sizes, freed while their kernels are queued.
void churn() {
  for (int round = 0; round < 60; ++round) {
    int* values = nullptr;
    const int length = count / 2 * (1 + round * 5 % 7);
    cudaMallocManaged(&values, length * sizeof *values);
    values[round] = 1;
    add<<<length / 4096, 256>>>(values, values + length / 2);
    if (round % 9 == 0) require(values[round] == 1);
    adsmFree(values);
  }
}

void refusals() {
  std::puts(adsmGetErrorString(adsmPhaseBegin(nullptr)));
  std::puts(adsmGetErrorString(adsmPhaseBegin(std::string(257, 'x').c_str())));
  adsmError_t error = adsmSuccess;
  for (int number = 0; error == adsmSuccess; ++number) error = adsmPhaseBegin(std::to_string(number).c_str());
  std::puts(adsmGetErrorString(error));
}

// As a program built with the first release's header asks.
void shortStats() {
  adsmStats stats{.size = offsetof(adsmStats, hostToDeviceCopies), .hostToDeviceCopies = 7};
  require(adsmGetStats(&stats) == adsmSuccess && stats.deviceCount != 0 && stats.hostToDeviceCopies == 7);
}

}  // namespace

int main(int, char** arguments) {
  const std::string mode = arguments[1];
  if (mode == "heap") {
    std::vector<int> sums(count);  // the vector
    std::vector<int> terms(count);
    bounce(sums.data(), terms.data());
    return 0;
  }
  int *sums = nullptr, *terms = nullptr;
  cudaMallocManaged(&sums, count * sizeof *sums);                      // the sums
  adsmAlloc(reinterpret_cast<void**>(&terms), count * sizeof *terms);  // the terms
  if (mode == "bounce") std::thread(bounce, sums, terms).join();
  if (mode == "churn") churn();
  if (mode == "refusals") refusals();
  if (mode == "short") shortStats();

  for (int launch = 0; mode == "long" && launch < 150000; ++launch) add<<<1, 1>>>(sums, terms);
  for (int copy = 0; mode == "copies" && copy < 270000; ++copy)
    cudaMemcpyAsync(sums, terms, 4, cudaMemcpyDeviceToDevice);
  return cudaDeviceSynchronize();
}
