// Kernels on dense vectors and matrices.
#include <algorithm>

#include "apps/kernels/support.cuh"

namespace adsm::kernels {

constexpr int tile = 16, lanes = 32;
constexpr float softening = 0.5F;

__global__ void addVectors(const float* x, const float* y, float* sum, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) sum[i] = x[i] + y[i];
}

Outcome vectorAdd(Problem problem) {
  const int n = problem.size;
  const Managed<float> x(n, smallNumber), y(n, [&](std::size_t i) { return smallNumber(n + i); }), sum(n);
  for (int step = 0; step < problem.steps; ++step)
    addVectors<<<blocksFor(n), threadsPerBlock>>>(x, y, sum, n);
  return sum.compare([&](std::size_t i) { return smallNumber(i) + smallNumber(n + i); });
}

Step vectorAddStep(int n) {
  return [n, x = resident(n), y = resident(n), sum = resident(n)] {
    addVectors<<<blocksFor(n), threadsPerBlock>>>(x, y, sum, n);
  };
}

__global__ void scaleAndAdd(int count, float factor, const float* x, float* y) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    y[i] += factor * x[i];
  }
}

Outcome saxpy(Problem problem) {
  constexpr unsigned mostBlocks = 120;
  const int n = problem.size;
  const Managed<float> x(n, smallNumber), y(n, [&](std::size_t i) { return smallNumber(n + i); });
  for (int step = 0; step < problem.steps; ++step) {
    scaleAndAdd<<<std::min(blocksFor(n), mostBlocks), threadsPerBlock>>>(n, 3, x, y);
  }
  return y.compare([&](std::size_t i) { return smallNumber(n + i) + 3.0 * problem.steps * smallNumber(i); });
}

Step saxpyStep(int n) {
  constexpr unsigned mostBlocks = 4096;  // enough to fill a large GPU
  return [n, blocks = std::min(blocksFor(n), mostBlocks), x = resident(n), y = resident(n)] {
    scaleAndAdd<<<blocks, threadsPerBlock>>>(n, 3, x, y);
  };
}

__global__ void multiplyTiles(const float* a, const float* b, float* product, int n) {
  __shared__ float left[tile][tile], right[tile][tile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * tile + y, column = blockIdx.x * tile + x;
  float sum = 0;
  for (int start = 0; start < n; start += tile) {
    left[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    right[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < tile; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < n && column < n) product[row * n + column] = sum;
}

void multiply(const float* a, const float* b, float* product, int n) {
  multiplyTiles<<<dim3(blocksFor(n, tile), blocksFor(n, tile)), dim3(tile, tile)>>>(a, b, product, n);
}

Step matrixProductStep(int n) {
  return [n, a = resident(n * n), b = resident(n * n), product = resident(n * n)] {
    multiply(a, b, product, n);
  };
}

Outcome matrixProduct(Problem problem) {
  const int n = problem.size;
  const Managed<float> a(n * n, smallNumber), b(n * n, [&](std::size_t i) { return smallNumber(n * n + i); });
  std::vector<float> expected(n * n);
  for (int row = 0; row < n; ++row) {
    for (int k = 0; k < n; ++k) {
      for (int column = 0; column < n; ++column)
        expected[row * n + column] += a[row * n + k] * b[k * n + column];
    }
  }
  const Managed<float> product(n * n);
  for (int step = 0; step < problem.steps; ++step) multiply(a, b, product, n);
  return product.compare([&](std::size_t i) { return expected[i]; });
}

// One warp for each row.
__global__ void multiplyRows(const float* matrix, const float* vector, float* product, int n) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= n) return;
  float sum = 0;
  for (int column = threadIdx.x; column < n; column += lanes)
    sum += matrix[row * n + column] * vector[column];
  for (int distance = lanes / 2; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x == 0) product[row] = sum;
}

void multiplyVector(const float* matrix, const float* vector, float* product, int n) {
  constexpr int rowsPerBlock = 8;
  multiplyRows<<<blocksFor(n, rowsPerBlock), dim3(lanes, rowsPerBlock)>>>(matrix, vector, product, n);
}

Step matrixVectorStep(int n) {
  return [n, matrix = resident(n * n), vector = resident(n), product = resident(n)] {
    multiplyVector(matrix, vector, product, n);
  };
}

Outcome matrixVector(Problem problem) {
  const int n = problem.size;
  const Managed<float> matrix(n * n, smallNumber), product(n);
  const Managed<float> vector(n, [&](std::size_t i) { return smallNumber(n * n + i); });
  for (int step = 0; step < problem.steps; ++step) multiplyVector(matrix, vector, product, n);
  return product.compare([&](std::size_t row) {
    float sum = 0;
    for (int column = 0; column < n; ++column)
      sum += smallNumber(row * n + column) * smallNumber(n * n + column);
    return sum;
  });
}

constexpr int rowsAtOnce = 8;

__global__ void transposeTiles(const float* from, float* to, int n) {
  __shared__ float square[lanes][lanes + 1];
  const int left = blockIdx.x * lanes, top = blockIdx.y * lanes, x = threadIdx.x;
  for (int y = threadIdx.y; y < lanes; y += rowsAtOnce) {
    if (left + x < n && top + y < n) square[y][x] = from[(top + y) * n + left + x];
  }
  __syncthreads();
  for (int y = threadIdx.y; y < lanes; y += rowsAtOnce) {
    if (top + x < n && left + y < n) to[(left + y) * n + top + x] = square[x][y];
  }
}

void transposeOnce(const float* from, float* to, int n) {
  transposeTiles<<<dim3(blocksFor(n, lanes), blocksFor(n, lanes)), dim3(lanes, rowsAtOnce)>>>(from, to, n);
}

Step transposeStep(int n) {
  return [n, from = resident(n * n), to = resident(n * n)] { transposeOnce(from, to, n); };
}

// Each step transposes the result of the one before.
Outcome transpose(Problem problem) {
  const int n = problem.size;
  const auto start = [](std::size_t i) { return static_cast<float>(noise(i, 1 << 24)); };
  const Managed<float> first(n * n, start), second(n * n);
  const auto& result = alternate(first, second, problem.steps,
                                 [&](const float* from, float* to) { transposeOnce(from, to, n); });
  return result.compare([&](std::size_t i) { return start(problem.steps % 2 == 0 ? i : i % n * n + i / n); });
}

// A body is its position and its mass.
__host__ __device__ void addPull(float4 body, float4 other, float3& pull) {
  const float3 way{other.x - body.x, other.y - body.y, other.z - body.z};
  const float squared = way.x * way.x + way.y * way.y + way.z * way.z + softening;
  const float strength = other.w / (squared * sqrtf(squared));
  pull = {pull.x + strength * way.x, pull.y + strength * way.y, pull.z + strength * way.z};
}

__host__ __device__ float4 moved(float4 body, float3 pull) {
  return {body.x + pull.x, body.y + pull.y, body.z + pull.z, body.w};
}

constexpr int bodiesPerBlock = 64;

__global__ void moveBodies(const float4* bodies, float4* next, int count) {
  __shared__ float4 others[bodiesPerBlock];
  const int self = blockIdx.x * bodiesPerBlock + threadIdx.x;
  const float4 body = bodies[min(self, count - 1)];
  float3 pull{};
  for (int start = 0; start < count; start += bodiesPerBlock) {
    const int other = start + threadIdx.x;
    others[threadIdx.x] = other < count ? bodies[other] : float4{};
    __syncthreads();
    for (const float4& near : others) addPull(body, near, pull);
    __syncthreads();
  }
  if (self < count) next[self] = moved(body, pull);
}

Outcome nbody(Problem problem) {
  const int n = problem.size;
  const auto start = [&](std::size_t i) { return i % 4 == 3 ? 1.0F / n : noise(i, 4096) / 1024.0F; };
  const Managed<float> first(4 * n, start), second(4 * n);
  std::vector<float4> one(n), another(n);
  for (int i = 0; i < n; ++i) one[i] = {start(4 * i), start(4 * i + 1), start(4 * i + 2), start(4 * i + 3)};
  const auto& expected = alternate(one, another, problem.steps, [&](const auto& bodies, auto& next) {
    for (int self = 0; self < n; ++self) {
      float3 pull{};
      for (const float4& other : bodies) addPull(bodies[self], other, pull);
      next[self] = moved(bodies[self], pull);
    }
  });
  const auto& result = alternate(first, second, problem.steps, [&](const float* bodies, float* next) {
    moveBodies<<<blocksFor(n, bodiesPerBlock), bodiesPerBlock>>>(reinterpret_cast<const float4*>(bodies),
                                                                 reinterpret_cast<float4*>(next), n);
  });
  const auto* numbers = reinterpret_cast<const float*>(expected.data());
  return result.compare([&](std::size_t i) { return numbers[i]; }, 1e-5 * problem.steps);
}

}  // namespace adsm::kernels
