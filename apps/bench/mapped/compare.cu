// Times the loops of loops.c against the kernels that one would first write by hand: a thread for each
// result, which it sums in a register. It is built twice, so that those run on NVIDIA's runtime and the loops
// on adsm.
//
// usage: PROGRAM gemm|jacobi|atax SIZE. Prints the best round's seconds and a weighted sum of the results.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "apps/bench/mapped/loops.h"

namespace {

constexpr int jacobiSteps = 20;
constexpr float alpha = 0.5F, beta = 0.25F;

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  std::exit(1);
}

#ifdef BY_HAND

__global__ void product(int n, float* __restrict__ c, const float* __restrict__ a,
                        const float* __restrict__ b) {
  const int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n || j >= n) return;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[i * n + k] * b[k * n + j];
  c[i * n + j] = alpha * sum + beta * c[i * n + j];
}

__global__ void sweep(int n, double* __restrict__ to, const double* __restrict__ from) {
  const int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x,
            at = i * n + j;
  if (i > 0 && i < n - 1 && j > 0 && j < n - 1)
    to[at] = 0.2 * (from[at] + from[at - 1] + from[at + 1] + from[at + n] + from[at - n]);
}

template <bool transposed>
__global__ void apply(int n, double* __restrict__ y, const double* __restrict__ a,
                      const double* __restrict__ x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double sum = 0;
  for (int k = 0; k < n; ++k) sum += a[transposed ? k * n + i : i * n + k] * x[k];
  y[i] = sum;
}

dim3 gridFor(int n) {
  return dim3((n + 31) / 32, (n + 7) / 8);
}

void gemm(int n, float* c, const float* a, const float* b) {
  product<<<gridFor(n), dim3(32, 8)>>>(n, c, a, b);
}

void jacobi(int n, double* a, double* b) {
  for (int step = 0; step < 2 * jacobiSteps; ++step, std::swap(a, b))
    sweep<<<gridFor(n), dim3(32, 8)>>>(n, b, a);
}

void atax(int n, const double* a, const double* x, double* between, double* y) {
  apply<false><<<(n + 127) / 128, 128>>>(n, between, a, x);
  apply<true><<<(n + 127) / 128, 128>>>(n, y, a, between);
}

#else

void gemm(int n, float* c, const float* a, const float* b) {
  mappedGemm(n, alpha, beta, c, a, b);
}

void jacobi(int n, double* a, double* b) {
  mappedJacobi(jacobiSteps, n, a, b);
}

constexpr auto atax = mappedAtax;

#endif

// On adsm, this is shared memory like a promoted heap array.
template <typename T>
T* randomArray(std::size_t count) {
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(std::rand() % 1000) / 1000;
  T* array = nullptr;
  check(cudaMalloc(&array, count * sizeof(T)));
  check(cudaMemcpy(array, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
  return array;
}

template <typename T>
void measure(const T* results, std::size_t count, const std::function<void()>& round) {
  constexpr int rounds = 4;  // the first loads the kernels, and is not the best
  double best = 1e30;
  for (int turn = 0; turn < rounds; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    round();
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::vector<T> values(count);
  check(cudaMemcpy(values.data(), results, count * sizeof(T), cudaMemcpyDeviceToHost));
  double sum = 0;
  for (std::size_t index = 0; index < count; ++index) sum += values[index] * static_cast<double>(index % 97);
  std::printf("%.6g %.12g\n", best, sum);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string name = argc == 3 ? argv[1] : "";
  const int n = argc == 3 ? std::atoi(argv[2]) : 0;
  const std::size_t square = static_cast<std::size_t>(n) * n;
  if (n > 0 && name == "gemm") {
    float *a = randomArray<float>(square), *b = randomArray<float>(square), *c = randomArray<float>(square);
    measure(c, square, [&] { gemm(n, c, a, b); });
  } else if (n > 0 && name == "jacobi") {
    double *a = randomArray<double>(square), *b = randomArray<double>(square);
    measure(a, square, [&] { jacobi(n, a, b); });
  } else if (n > 0 && name == "atax") {
    double *a = randomArray<double>(square), *x = randomArray<double>(n), *between = randomArray<double>(n),
           *y = randomArray<double>(n);
    measure(y, n, [&] { atax(n, a, x, between, y); });
  } else {
    std::fprintf(stderr, "usage: %s gemm|jacobi|atax SIZE\n", argv[0]);
    return 2;
  }
}
