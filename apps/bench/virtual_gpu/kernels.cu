// The kernels that main.cpp times, as a CUDA programmer would write them.
#define KERNEL extern "C" __global__ void

KERNEL streaming(float* y, const float* x, float a, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

KERNEL stencil(float* out, const float* in, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  const int i = y * n + x;
  out[i] = 0.2F * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

KERNEL matrixProduct(float* c, const float* a, const float* b, int n) {
  constexpr int tile = 16;
  __shared__ float aTile[tile][tile], bTile[tile][tile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * tile + y, column = blockIdx.x * tile + x;
  float sum = 0;
  for (int start = 0; start < n; start += tile) {
    aTile[y][x] = a[row * n + start + x];
    bTile[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < tile; ++k) sum += aTile[y][k] * bTile[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__device__ float sumOverWarp(float value) {
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(~0U, value, offset);
  return value;
}

// One element for each thread, which leaves the shuffles nothing to hide behind.
KERNEL reduction(float* total, const float* in, int n) {
  __shared__ float warpSums[32];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = sumOverWarp(i < n ? in[i] : 0);
  if (threadIdx.x % 32 == 0) warpSums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = sumOverWarp(threadIdx.x < blockDim.x / 32 ? warpSums[threadIdx.x] : 0);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

KERNEL histogram(unsigned* bins, const unsigned char* in, int n) {
  __shared__ unsigned blockBins[256];
  blockBins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    atomicAdd(&blockBins[in[i]], 1);
  }
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], blockBins[threadIdx.x]);
}

KERNEL nBody(float4* accelerations, const float4* bodies, int n) {
  __shared__ float4 tile[256];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 own = bodies[i];
  float4 sum{};
  for (int start = 0; start < n; start += blockDim.x) {
    tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < blockDim.x; ++j) {
      const float dx = tile[j].x - own.x, dy = tile[j].y - own.y, dz = tile[j].z - own.z;
      const float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01F);
      const float pull = tile[j].w * inverse * inverse * inverse;
      sum.x += dx * pull;
      sum.y += dy * pull;
      sum.z += dz * pull;
    }
    __syncthreads();
  }
  accelerations[i] = sum;
}
