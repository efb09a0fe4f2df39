// Kernels with atomics, or with addresses that depend on data.
#include <algorithm>
#include <memory>

#include "apps/kernels/support.cuh"

namespace adsm::kernels {

constexpr int elementsPerThread = 4, elementsPerBlock = elementsPerThread * threadsPerBlock;

__global__ void addUp(const float* values, int count, float* total) {
  __shared__ float sums[threadsPerBlock];
  float sum = 0;
  for (int part = 0; part < elementsPerThread; ++part) {
    const int i = blockIdx.x * elementsPerBlock + part * threadsPerBlock + threadIdx.x;
    if (i < count) sum += values[i];
  }
  sums[threadIdx.x] = sum;
  for (unsigned half = threadsPerBlock / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, sums[0]);
}

Step reductionStep(int n) {
  return [n, values = resident(n), total = resident(1)] {
    addUp<<<blocksFor(n, elementsPerBlock), threadsPerBlock>>>(values, n, total);
  };
}

// Each step adds to the total of the one before.
Outcome reduction(Problem problem) {
  constexpr float start = 7;
  const int n = problem.size;
  const Managed<float> values(n, smallNumber), total(1, [](std::size_t) { return start; });
  double sum = 0;
  for (int i = 0; i < n; ++i) sum += values[i];
  for (int step = 0; step < problem.steps; ++step) {
    addUp<<<blocksFor(n, elementsPerBlock), threadsPerBlock>>>(values, n, total);
  }
  return total.compare([&](std::size_t) { return start + problem.steps * sum; });
}

constexpr int bins = 256;

__global__ void countBytes(const unsigned char* bytes, int count, unsigned* totals) {
  __shared__ unsigned counts[bins];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * bins + threadIdx.x; i < count; i += gridDim.x * bins)
    atomicAdd(&counts[bytes[i]], 1);
  __syncthreads();
  atomicAdd(&totals[threadIdx.x], counts[threadIdx.x]);
}

// Each step adds to the counts of the one before.
Outcome histogram(Problem problem) {
  constexpr unsigned mostBlocks = 72;
  const int n = problem.size;
  const Managed<unsigned char> bytes(n, [](std::size_t i) { return noise(i, 1 + i % bins); });
  const Managed<unsigned> totals(bins, [](std::size_t) { return 0; });
  std::vector<unsigned> expected(bins);
  for (int i = 0; i < n; ++i) expected[bytes[i]] += problem.steps;
  for (int step = 0; step < problem.steps; ++step) {
    countBytes<<<std::min(blocksFor(n), mostBlocks), bins>>>(bytes, n, totals);
  }
  return totals.compare([&](std::size_t bin) { return expected[bin]; });
}

// Where a square sparse matrix has entries, in compressed rows: up to eight in a row, in any columns.
struct Pattern {
  explicit Pattern(int n)
      : starts(n + 1, [sum = 0](std::size_t row) mutable { return sum += row == 0 ? 0 : noise(row, 9); }),
        entries(starts[n]),
        columns(entries + 1, [n](std::size_t entry) { return noise(entry, n); }) {}

  Managed<int> starts;
  int entries;
  Managed<int> columns;
};

__host__ __device__ float rowTimes(const int* starts, const int* columns, const float* values,
                                   const float* vector, int row) {
  float sum = 0;
  for (int entry = starts[row]; entry < starts[row + 1]; ++entry)
    sum += values[entry] * vector[columns[entry]];
  return sum;
}

__global__ void multiplySparse(const int* starts, const int* columns, const float* values,
                               const float* vector, float* product, int n) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < n) product[row] = rowTimes(starts, columns, values, vector, row);
}

Step spmvStep(int n) {
  const auto pattern = std::make_shared<Pattern>(n);
  return [n, pattern, values = resident(pattern->entries + 1), vector = resident(n), product = resident(n)] {
    multiplySparse<<<blocksFor(n), threadsPerBlock>>>(pattern->starts, pattern->columns, values, vector,
                                                      product, n);
  };
}

Outcome spmv(Problem problem) {
  const int n = problem.size;
  const Pattern pattern(n);
  const Managed<float> values(pattern.entries + 1, smallNumber), vector(n, smallNumber), product(n);
  std::vector<float> expected(n);
  for (int row = 0; row < n; ++row)
    expected[row] = rowTimes(pattern.starts, pattern.columns, values, vector, row);
  for (int step = 0; step < problem.steps; ++step) {
    multiplySparse<<<blocksFor(n), threadsPerBlock>>>(pattern.starts, pattern.columns, values, vector,
                                                      product, n);
  }
  return product.compare([&](std::size_t row) { return expected[row]; });
}

constexpr int unreached = -1;

__global__ void startSearch(int* depths, int n, int sources) {
  const int vertex = blockIdx.x * blockDim.x + threadIdx.x;
  if (vertex < n) depths[vertex] = vertex < sources ? 0 : unreached;
}

// Threads race to store into `depths` and `grew`, but all store the same value.
__global__ void visitNeighbours(const int* starts, const int* neighbours, int* depths, int n, int depth,
                                bool* grew) {
  const int vertex = blockIdx.x * blockDim.x + threadIdx.x;
  if (vertex >= n || depths[vertex] != depth) return;
  for (int edge = starts[vertex]; edge < starts[vertex + 1]; ++edge) {
    if (depths[neighbours[edge]] != unreached) continue;
    depths[neighbours[edge]] = depth + 1;
    *grew = true;
  }
}

// Between levels, the CPU reads and clears one flag.
Outcome breadthFirstSearch(Problem problem) {
  const int n = problem.size, sources = std::min(n, 4);
  const Pattern graph(n);
  std::vector<int> expected(n, unreached), queue;
  for (int source = 0; source < sources; ++source) expected[queue.emplace_back(source)] = 0;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const int vertex = queue[next];
    for (int edge = graph.starts[vertex]; edge < graph.starts[vertex + 1]; ++edge) {
      const int neighbour = graph.columns[edge];
      if (expected[neighbour] == unreached) expected[queue.emplace_back(neighbour)] = expected[vertex] + 1;
    }
  }

  const Managed<int> depths(n);
  const Managed<bool> grew(1);
  for (int step = 0; step < problem.steps; ++step) {
    startSearch<<<blocksFor(n), threadsPerBlock>>>(depths, n, sources);
    for (int depth = 0; depth == 0 || grew[0]; ++depth) {
      finishKernels();
      grew[0] = false;
      visitNeighbours<<<blocksFor(n), threadsPerBlock>>>(graph.starts, graph.columns, depths, n, depth, grew);
      finishKernels();
    }
  }
  return depths.compare([&](std::size_t vertex) { return expected[vertex]; });
}

}  // namespace adsm::kernels
