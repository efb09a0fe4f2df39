// Kernels that combine elements at fixed distances: neighbours on a grid, or partners in a butterfly.
#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>

#include "apps/kernels/support.cuh"

namespace adsm::kernels {

constexpr int blockWidth = 32, blockHeight = 8;

// Steps a grid of `cells` on the GPU with `launch(from, to)`, and on the CPU with `nextAt(from, cell)`.
template <typename Launch, typename NextAt>
Outcome stepGrid(int cells, int steps, double tolerance, Launch launch, NextAt nextAt) {
  const Managed<float> first(cells, smallNumber), second(cells);
  std::vector<float> one = first.copy(), another(cells);
  const auto& result = alternate(first, second, steps, launch);
  const auto& expected = alternate(one, another, steps, [&](const auto& from, auto& to) {
    for (int cell = 0; cell < cells; ++cell) to[cell] = nextAt(from.data(), cell);
  });
  return result.compare([&](std::size_t cell) { return expected[cell]; }, tolerance);
}

// The edges keep their values.
__host__ __device__ float fivePoints(const float* grid, int x, int y, int n) {
  const int cell = y * n + x;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) return grid[cell];
  return 0.25F * (grid[cell - n] + grid[cell + n] + grid[cell - 1] + grid[cell + 1]);
}

__global__ void relaxPlane(const float* from, float* to, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < n && y < n) to[y * n + x] = fivePoints(from, x, y, n);
}

template <void (*kernel)(const float*, float*, int)>
void onPlane(const float* from, float* to, int n) {
  kernel<<<dim3(blocksFor(n, blockWidth), blocksFor(n, blockHeight)), dim3(blockWidth, blockHeight)>>>(from,
                                                                                                       to, n);
}

Step stencil2dStep(int n) {
  return backAndForth(n * n, n, onPlane<relaxPlane>);
}

Outcome stencil2d(Problem problem) {
  const int n = problem.size;
  return stepGrid(
      n * n, problem.steps, 0, [&](const float* from, float* to) { onPlane<relaxPlane>(from, to, n); },
      [&](const float* from, int cell) { return fivePoints(from, cell % n, cell / n, n); });
}

// The faces keep their values.
__host__ __device__ float sevenPoints(const float* grid, int x, int y, int z, int n) {
  const int plane = n * n, cell = z * plane + y * n + x;
  if (x == 0 || y == 0 || z == 0 || x == n - 1 || y == n - 1 || z == n - 1) return grid[cell];
  return 0.125F * (grid[cell - plane] + grid[cell + plane] + grid[cell - n] + grid[cell + n] +
                   grid[cell - 1] + grid[cell + 1] + 2 * grid[cell]);
}

__global__ void relaxCube(const float* from, float* to, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x < n && y < n && z < n) to[(z * n + y) * n + x] = sevenPoints(from, x, y, z, n);
}

void relaxOnce(const float* from, float* to, int n) {
  const dim3 block(blockWidth, 4, 2),
      grid(blocksFor(n, block.x), blocksFor(n, block.y), blocksFor(n, block.z));
  relaxCube<<<grid, block>>>(from, to, n);
}

Step stencil3dStep(int n) {
  return backAndForth(n * n * n, n, relaxOnce);
}

Outcome stencil3d(Problem problem) {
  const int n = problem.size;
  return stepGrid(
      n * n * n, problem.steps, 0, [&](const float* from, float* to) { relaxOnce(from, to, n); },
      [&](const float* from, int cell) {
        return sevenPoints(from, cell % n, cell / n % n, cell / n / n, n);
      });
}

constexpr int radius = 2, taps = 2 * radius + 1;
__constant__ float filter[taps * taps];

// Pixels beyond an edge repeat those on it.
__host__ __device__ float filtered(const float* image, const float* weights, int x, int y, int n) {
  const auto inside = [n](int at) { return at < 0 ? 0 : at >= n ? n - 1 : at; };
  float sum = 0;
  for (int down = 0; down < taps; ++down) {
    for (int across = 0; across < taps; ++across) {
      sum +=
          weights[down * taps + across] * image[inside(y + down - radius) * n + inside(x + across - radius)];
    }
  }
  return sum;
}

__global__ void convolve(const float* from, float* to, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < n && y < n) to[y * n + x] = filtered(from, filter, x, y, n);
}

Step convolutionStep(int n) {
  return backAndForth(n * n, n, onPlane<convolve>);
}

// Each step filters the result of the one before.
Outcome convolution(Problem problem) {
  const int n = problem.size;
  float weights[taps * taps];
  for (int tap = 0; tap < taps * taps; ++tap) weights[tap] = (1 + tap % 4) / 64.0F;
  check(cudaMemcpyToSymbol(filter, weights, sizeof weights));
  return stepGrid(
      n * n, problem.steps, 1e-5, [&](const float* from, float* to) { onPlane<convolve>(from, to, n); },
      [&](const float* from, int cell) { return filtered(from, weights, cell % n, cell / n, n); });
}

// One radix-2 pass of Stockham's FFT, which joins transforms of `length` points in pairs.
__global__ void joinTransforms(const float2* from, float2* to, int length, int half) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= half) return;
  const int k = i & (length - 1);
  float sine = 0, cosine = 0;
  sincospif(-static_cast<float>(k) / length, &sine, &cosine);
  const float2 even = from[i], odd = from[i + half];
  const float2 turned{odd.x * cosine - odd.y * sine, odd.x * sine + odd.y * cosine};
  to[2 * i - k] = {even.x + turned.x, even.y + turned.y};
  to[2 * i - k + length] = {even.x - turned.x, even.y - turned.y};
}

// By recursion, of the `count` points that lie `stride` apart.
void transformOnCpu(const float* points, std::complex<double>* result, int count, int stride) {
  if (count == 1) {
    *result = {points[0], points[1]};
    return;
  }
  transformOnCpu(points, result, count / 2, 2 * stride);
  transformOnCpu(points + 2 * stride, result + count / 2, count / 2, 2 * stride);
  for (int k = 0; k < count / 2; ++k) {
    const auto turned = std::polar(1.0, -2 * std::numbers::pi * k / count) * result[k + count / 2];
    result[k + count / 2] = result[k] - turned;
    result[k] += turned;
  }
}

int pointsFor(int size) {
  return std::bit_ceil<unsigned>(std::max(size, 2));
}

// Returns the one of the two arrays that holds the result.
template <typename Array>
Array& transform(const float* signal, Array& first, Array& second, int n) {
  int length = 1;
  const auto pass = [&](const float* from, float* to) {
    joinTransforms<<<blocksFor(n / 2), threadsPerBlock>>>(reinterpret_cast<const float2*>(from),
                                                          reinterpret_cast<float2*>(to), length, n / 2);
    length *= 2;
  };
  pass(signal, first);
  return alternate(first, second, std::countr_zero<unsigned>(n) - 1, pass);
}

Step fftStep(int size) {
  const int n = pointsFor(size);
  return [n, signal = resident(2 * n), first = resident(2 * n), second = resident(2 * n)] {
    transform(signal, first, second, n);
  };
}

Outcome fft(Problem problem) {
  const int n = pointsFor(problem.size);
  const Managed<float> signal(2 * n, smallNumber), first(2 * n), second(2 * n);
  std::vector<std::complex<double>> expected(n);
  transformOnCpu(signal, expected.data(), n, 1);
  const Managed<float>* result = &first;
  for (int step = 0; step < problem.steps; ++step) result = &transform(signal, first, second, n);
  return result->compare(
      [&](std::size_t i) { return i % 2 == 0 ? expected[i / 2].real() : expected[i / 2].imag(); },
      1e-4 * std::sqrt(n));
}

constexpr int keysPerTile = 2 * threadsPerBlock;

// One comparator of a bitonic network: the `pair`th of those that span `distance`, in runs of `length` keys.
// `keys` starts at the array's element `offset`.
__device__ void orderPair(unsigned* keys, int offset, int pair, int distance, int length) {
  const int low = 2 * pair - (pair & (distance - 1));
  const unsigned first = keys[low], second = keys[low + distance];
  const bool ascending = ((offset + low) & length) == 0;
  keys[low] = ascending ? min(first, second) : max(first, second);
  keys[low + distance] = ascending ? max(first, second) : min(first, second);
}

__global__ void mergeAcrossTiles(unsigned* keys, int distance, int length) {
  orderPair(keys, 0, blockIdx.x * blockDim.x + threadIdx.x, distance, length);
}

// All comparators that stay inside a tile, for runs from `shortest` to `longest` keys.
__global__ void mergeInTiles(unsigned* keys, int shortest, int longest) {
  __shared__ unsigned held[keysPerTile];
  const int offset = blockIdx.x * keysPerTile;
  for (int i = threadIdx.x; i < keysPerTile; i += threadsPerBlock) held[i] = keys[offset + i];
  for (int length = shortest; length <= longest; length *= 2) {
    for (int distance = min(length, keysPerTile) / 2; distance > 0; distance /= 2) {
      __syncthreads();
      orderPair(held, offset, threadIdx.x, distance, length);
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < keysPerTile; i += threadsPerBlock) keys[offset + i] = held[i];
}

void sortKeys(unsigned* keys, int n) {
  const int tiles = n / keysPerTile;
  mergeInTiles<<<tiles, threadsPerBlock>>>(keys, 2, keysPerTile);
  for (int length = 2 * keysPerTile; length <= n; length *= 2) {
    for (int distance = length / 2; distance >= keysPerTile; distance /= 2) {
      mergeAcrossTiles<<<tiles, threadsPerBlock>>>(keys, distance, length);
    }
    mergeInTiles<<<tiles, threadsPerBlock>>>(keys, length, length);
  }
}

int keysFor(int size) {
  return std::bit_ceil<unsigned>(std::max(size, keysPerTile));
}

Step sortStep(int size) {
  return [n = keysFor(size), keys = resident<unsigned>(keysFor(size))] { sortKeys(keys, n); };
}

Outcome sort(Problem problem) {
  const int n = keysFor(problem.size);
  const Managed<unsigned> keys(n, [](std::size_t i) { return noise(i, ~0U); });
  std::vector<unsigned> expected = keys.copy();
  std::sort(expected.begin(), expected.end());
  for (int step = 0; step < problem.steps; ++step) sortKeys(keys, n);
  return keys.compare([&](std::size_t i) { return expected[i]; });
}

}  // namespace adsm::kernels
