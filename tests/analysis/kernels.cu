// Kernels as users write them. Each takes (out, in, a, b, c), so that one harness can launch them all.
#include <cassert>
#include <cstdio>

#define KERNEL(name) extern "C" __global__ void name(int* out, const int* in, int a, int b, int c)

namespace {

__device__ int idX() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}
__device__ int idY() {
  return blockIdx.y * blockDim.y + threadIdx.y;
}
__device__ int idZ() {
  return blockIdx.z * blockDim.z + threadIdx.z;
}

}  // namespace

// Guards.

KERNEL(vectorAdd) {
  const int i = idX();
  if (i < a) out[i] = in[i] + b;
}

KERNEL(interiorStencil) {
  const int x = idX(), y = idY(), i = y * a + x;
  if (x > 0 && x < a - 1 && y > 0 && y < b - 1) out[i] = in[i - 1] + in[i + 1] + in[i - a] + in[i + a];
}

KERNEL(boundaryStencil) {
  const int x = idX(), y = idY(), i = y * a + x;
  if (x >= a || y >= b) return;
  if (x == 0 || y == 0 || x == a - 1 || y == b - 1) {
    out[i] = in[i];
  } else {
    out[i] = in[i - 1] + in[i + 1] + in[i - a] + in[i + a];
  }
}

KERNEL(clampedStencil) {
  const int x = idX(), y = idY();
  if (x >= a || y >= b) return;
  out[y * a + x] = in[y * a + max(x - 1, 0)] + in[y * a + min(x + 1, a - 1)] + in[max(y - 1, 0) * a + x] +
                   in[min(y + 1, b - 1) * a + x];
}

KERNEL(linearStencil) {
  const int i = idX(), x = i % a, y = i / a;
  if (x > 0 && x < a - 1 && y > 0 && y < b - 1) out[i] = in[i - 1] + in[i + 1] + in[i - a] + in[i + a];
}

KERNEL(stencil3d) {
  const int x = idX(), y = idY(), z = idZ();
  if (x < 1 || x > a - 2 || y < 1 || y > b - 2 || z < 1 || z > c - 2) return;
  const size_t plane = static_cast<size_t>(a) * b, i = z * plane + static_cast<size_t>(y) * a + x;
  out[i] = in[i - 1] + in[i + 1] + in[i - a] + in[i + a] + in[i - plane] + in[i + plane];
}

KERNEL(periodicBySelect) {
  const int i = idX();
  if (i < a) out[i] = in[i == 0 ? a - 1 : i - 1] + in[i == a - 1 ? 0 : i + 1];
}

KERNEL(periodicByModulo) {
  const int i = idX();
  if (i < a) out[i] = in[(i + a - 1) % a] + in[(i + 1) % a];
}

KERNEL(unsignedRange) {
  const int i = idX();
  if (i >= 1 && i < 200) out[i] = in[i - 1];
}

KERNEL(returnOnData) {
  const int i = idX();
  if (i >= a || in[i] % 3 == 0) return;
  out[i] = 1;
}

KERNEL(branchOnData) {
  const int i = idX();
  int value = 0;
  if (in[i] % 3 == 0) value = in[i + a];
  out[i] = value;
}

// Loops.

KERNEL(tiledProduct) {  // out (a x b) = in (a x c) * the c x b matrix that follows it
  __shared__ int left[8][8], right[8][8];
  const int row = idY(), column = idX(), x = threadIdx.x, y = threadIdx.y;
  const int* other = in + a * c;
  int sum = 0;
  for (int tile = 0; tile < (c + 7) / 8; ++tile) {
    left[y][x] = row < a && tile * 8 + x < c ? in[row * c + tile * 8 + x] : 0;
    right[y][x] = column < b && tile * 8 + y < c ? other[(tile * 8 + y) * b + column] : 0;
    __syncthreads();
    for (int k = 0; k < 8; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < a && column < b) out[row * b + column] = sum;
}

KERNEL(copyRows) {
  const int row = idX();
  if (row >= a) return;
  for (int k = 0; k < b; ++k) out[row * b + k] = in[row * b + k];
}

KERNEL(copyColumns) {
  const int column = idX();
  if (column >= a) return;
  for (int k = 0; k < b; ++k) out[k * a + column] = in[k * a + column];
}

KERNEL(gridStride) {
  for (int i = idX(); i < a; i += gridDim.x * blockDim.x) out[i] = in[i];
}

KERNEL(gridStrideUnrolled) {
  const int stride = gridDim.x * blockDim.x;
#pragma unroll 4
  for (int i = idX(); i < a; i += stride) out[i] = in[i];
}

KERNEL(gridStrideWide) {
  const size_t count = a;
  for (size_t i = idX(); i < count; i += gridDim.x * blockDim.x) out[i] = in[i];
}

KERNEL(gridStrideMixed) {
  const size_t count = a;
  for (int i = idX(); i < count; i += gridDim.x * blockDim.x) out[i] = in[i];
}

KERNEL(rowPerBlock) {
  for (int k = threadIdx.x; k < a; k += blockDim.x) out[blockIdx.x * a + k] = in[blockIdx.x * a + k];
}

KERNEL(countDown) {
  for (int k = b - 1; k >= 0; --k) out[idX() * b + k] = k;
}

KERNEL(inclusiveBounds) {
  int* row = out + blockIdx.x * 256;
  for (int k = threadIdx.x; k <= a; k += blockDim.x) row[k] = 1;
  for (int k = 255 - threadIdx.x; k >= b; k -= blockDim.x) row[k] = 2;
}

KERNEL(nestedPointer) {
  int* cursor = out + idX() * a * b;
  for (int i = 0; i < a; ++i) {
    for (int k = 0; k < b; ++k) *cursor++ = i ^ k;
  }
}

KERNEL(convolution) {
  const int x = idX(), y = idY();
  if (x >= a || y >= b) return;
  int sum = 0;
  for (int dy = -c; dy <= c; ++dy) {
    for (int dx = -c; dx <= c; ++dx) {
      if (x + dx >= 0 && x + dx < a && y + dy >= 0 && y + dy < b) sum += in[(y + dy) * a + x + dx];
    }
  }
  out[y * a + x] = sum;
}

KERNEL(triangle) {
  const int row = idX();
  for (int k = 0; k < row; ++k) out[row * a + k] = k;
}

KERNEL(breakOnData) {
  const int row = idX();
  for (int k = 0; k < a; ++k) {
    if (in[row * a + k] % 5 == 0) break;
    out[row * a + k] = k;
  }
}

KERNEL(halving) {
  const int thread = threadIdx.x;
  int* part = out + blockIdx.x * blockDim.x;
  for (int half = blockDim.x / 2; half > 0; half >>= 1) {
    if (thread < half) part[thread] += part[thread + half];
    __syncthreads();
  }
}

KERNEL(doubling) {
  const int thread = threadIdx.x, threads = blockDim.x;
  int* part = out + blockIdx.x * threads;
  for (int gap = 1; gap < threads; gap *= 2) {
    if (thread >= gap) part[thread] += in[thread - gap];
  }
}

// Index arithmetic.

KERNEL(transposeByDivision) {
  const int i = idX();
  if (i < a * b) out[i % a * b + i / a] = in[i];
}

KERNEL(wideDivision) {
  const size_t i = idX(), width = a;
  out[i / width * b + i % width] = 1;
}

KERNEL(magicSigned) {
  const int i = idX();
  out[i / 100 * a + i % 100] = in[i / 7];
}

KERNEL(magicUnsigned) {
  const unsigned i = idX();
  out[i / 100 * a + i % 100] = in[i / 7];
}

KERNEL(magicWide) {
  const size_t i = static_cast<size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  out[i / 100 * a + i % 100] = in[i / 7];
}

KERNEL(shiftAndMask) {
  const int i = idX();
  out[2 * i - (i & (a - 1))] = in[i / 8];
}

KERNEL(butterfly) {
  const int i = idX();
  out[i ^ a] = in[i];
}

KERNEL(oddElements) {
  out[2 * idX() + 1] = 1;
}

KERNEL(reverse) {
  const int i = idX();
  if (i < a) out[a - 1 - i] = in[i];
}

KERNEL(insertedBits) {
  out[blockIdx.x * 32 + threadIdx.x % 32] = 1;
}

KERNEL(narrowMultiply) {
  out[__mul24(blockIdx.x, blockDim.x) + threadIdx.x] = in[__umul24(blockIdx.x, a)];
}

KERNEL(throughFloat) {
  const int i = idX();
  out[i] = in[static_cast<int>(i * (a / 8.0F))];
}

KERNEL(wrapsAround) {
  const unsigned i = idX() + static_cast<unsigned>(a);
  if (i < 40) out[i] = 1;
}

KERNEL(wrapsInLoop) {
  int count = 0;
  for (unsigned char k = a; k != static_cast<unsigned char>(b); ++k) out[idX() * 256 + k] = ++count;
}

// Several idioms at once.

KERNEL(linearVolume) {
  const int i = idX(), x = i % a, y = i / a % b, z = i / (a * b);
  if (x > 0 && x < a - 1 && y > 0 && y < b - 1 && z > 0 && z < c - 1) out[i] = in[i - a * b] + in[i + a * b];
}

KERNEL(permuteAxes) {
  const int i = idX(), x = i % a, y = i / a % b, z = i / a / b;
  if (z < c) out[(z * a + x) * b + y] = in[i];
}

KERNEL(gridStrideRows) {
  for (int i = idX(); i < a * b; i += gridDim.x * blockDim.x) out[i / a * c + i % a] = in[i];
}

KERNEL(gridStride2d) {
  for (int y = idY(); y < b; y += gridDim.y * blockDim.y) {
    for (int x = idX(); x < a; x += gridDim.x * blockDim.x) out[y * a + x] = in[y * a + x];
  }
}

KERNEL(marching) {
  const int x = idX(), y = idY();
  if (x >= a || y >= b) return;
  int i = y * a + x, below = in[i], here = in[i + a * b];
  for (int z = 1; z < c - 1; ++z) {
    i += a * b;
    const int above = in[i + a * b];
    out[i] = below + here + above;
    below = here;
    here = above;
  }
}

KERNEL(haloTile) {
  __shared__ int tile[10 * 10];
  for (int k = threadIdx.y * 8 + threadIdx.x; k < 100; k += 64) {
    const int x = blockIdx.x * 8 + k % 10 - 1, y = blockIdx.y * 8 + k / 10 - 1;
    tile[k] = x >= 0 && x < a && y >= 0 && y < b ? in[y * a + x] : 0;
  }
  __syncthreads();
  if (idX() < a && idY() < b) out[idY() * a + idX()] = tile[threadIdx.y * 10 + threadIdx.x];
}

KERNEL(bitonicStep) {
  const unsigned i = idX(), partner = i ^ a;
  if (partner <= i) return;
  const int first = out[i], second = out[partner];
  out[i] = min(first, second);
  out[partner] = max(first, second);
}

KERNEL(warpPerRow) {
  const int row = idX() / 32, lane = threadIdx.x % 32;
  if (row >= b) return;
  int sum = 0;
  for (int k = lane; k < a; k += 32) sum += in[row * a + k];
  for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(~0U, sum, gap);
  if (lane == 0) out[row] = sum;
}

KERNEL(chunkPerThread) {
  const int begin = idX() * b, end = min(begin + b, a);
  for (int k = begin; k < end; ++k) out[k] = in[k];
}

KERNEL(endPointer) {
  int* begin = out + idX() * a;
  for (int* at = begin; at != begin + a; ++at) *at = b;
}

KERNEL(escapeTime) {
  const int x = idX(), y = idY();
  if (x >= a || y >= b) return;
  int count = 0;
  for (float value = 0; count < c && value < 4; ++count) value = value * value + x * 0.01F;
  out[y * a + x] = count;
}

KERNEL(periodicPlane) {
  const int x = idX(), y = idY();
  if (x >= a || y >= b) return;
  int sum = 0;
  for (int dy = -1; dy <= 1; ++dy) {
    for (int dx = -1; dx <= 1; ++dx) sum += in[(y + dy + b) % b * a + (x + dx + a) % a];
  }
  out[y * a + x] = sum;
}

KERNEL(clampedWindow) {
  const int x = idX(), y = idY();
  if (x >= a || y >= b) return;
  int sum = 0;
  for (int dy = -c; dy <= c; ++dy) {
    for (int dx = -c; dx <= c; ++dx) sum += in[min(max(y + dy, 0), b - 1) * a + min(max(x + dx, 0), a - 1)];
  }
  out[y * a + x] = sum;
}

KERNEL(pairwiseSum) {
  int sum = 0;
  for (unsigned i = blockIdx.x * blockDim.x * 2 + threadIdx.x; i < a; i += blockDim.x * 2 * gridDim.x) {
    sum += in[i];
    if (i + blockDim.x < a) sum += in[i + blockDim.x];
  }
  if (__syncthreads_count(sum) > 0) sum = 1;
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

// Pointers and widths.

struct Particle {
  int position, speed, mass;
};

KERNEL(oneField) {
  reinterpret_cast<Particle*>(out)[idX()].speed = a;
}

KERNEL(vectorCopy) {
  const int i = idX();
  if (i < a) reinterpret_cast<int4*>(out)[i] = reinterpret_cast<const int4*>(in)[i];
}

KERNEL(pitched) {
  const int x = idX(), y = idY();
  if (x < a && y < b)
    reinterpret_cast<short*>(reinterpret_cast<char*>(out) + static_cast<size_t>(y) * c)[x] = 1;
}

KERNEL(chosenArray) {
  int* target = blockIdx.x < a ? out : const_cast<int*>(in);
  target[idX()] = 1;
}

KERNEL(gather) {
  const int i = idX();
  out[i] = in[in[i]];
}

KERNEL(gatherWide) {
  const int i = idX();
  out[i] = in[reinterpret_cast<const long long*>(in)[i] >> 32];
}

KERNEL(clampedGather) {
  const int i = idX();
  out[min(max(in[i], 0), a - 1)] = i;
}

KERNEL(histogram) {
  atomicAdd(out + (in[idX()] & 15), 1);
}

KERNEL(sparseRows) {
  const int row = idX();
  int sum = 0;
  for (int k = in[row]; k < in[row + 1]; ++k) sum += in[k];
  out[row] = sum;
}

KERNEL(loadedPointer) {
  int* volatile* slot = reinterpret_cast<int* volatile*>(out) + idX();
  *slot = out + a + idX();
  **slot = 1;
}

KERNEL(swapsPointers) {
  int *from = const_cast<int*>(in), *to = out;
#pragma unroll 1
  for (int k = 0; k < a; ++k) {
    to[idX()] = from[idX()] + 1;
    int* spare = from;
    from = to;
    to = spare;
  }
}

// Calls.

__device__ __noinline__ int put(int* array, int index, int count) {
  if (index >= count) return 0;
  array[index] = index;
  return index;
}

KERNEL(calls) {
  __shared__ int scratch[1024];
  const int i = put(out, idX(), a);
  put(scratch, threadIdx.x, 1024);
  out[b + idX()] = in[i] + scratch[0];
}

__device__ __noinline__ int descend(int* array, int depth) {
  if (depth <= 0) return 0;
  const int below = descend(array + 1, depth - 1);
  array[0] = below;
  return below * below + 1;
}

KERNEL(recurses) {
  descend(out + idX() * a, a);
}

KERNEL(reports) {
  const int i = idX();
  assert(a > 0);
  if (in[i] < 0) printf("%d is 100%% negative\n", i);
  out[i] = static_cast<int>(sin(static_cast<double>(in[i])));
}

// Those below are analysed and never run.

KERNEL(printsString) {
  printf("%-8s\n", reinterpret_cast<const char*>(in));
}

KERNEL(allocates) {
  *reinterpret_cast<void**>(out) = malloc(a);
}

__device__ int table[64];
__constant__ int weights[64];

KERNEL(usesVariables) {
  table[idX()] = weights[threadIdx.x];
}

struct View {
  float scale;
  int count;
  float* data;
};

extern "C" __global__ void scaleView(View view, int tag) {
  const int i = idX();
  if (i < view.count && __float_as_int(view.data[i]) != tag) view.data[i] *= view.scale;
}
