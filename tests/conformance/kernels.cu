#include <cooperative_groups.h>

#include <cassert>

extern "C" {

__device__ unsigned counter = 7;
__device__ unsigned untouched[4];
__device__ unsigned* counterAddress = &counter;
__constant__ unsigned table[4] = {10, 20, 30, 40};

__global__ void add(unsigned* to, const unsigned* from, unsigned value) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  to[index] = from[index] + value;
}

__global__ void store(unsigned* to, unsigned value) {
  *to = value;
}

__global__ void increment(unsigned* to) {
  atomicAdd(to, 1);
}

__global__ void awaitFlag(const volatile unsigned* flag) {
  while (*flag == 0) {
  }
}

// Each thread writes its six coordinates as decimal digits.
__global__ void coordinates(unsigned* to) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  to[block * blockDim.x * blockDim.y * blockDim.z + thread] = blockIdx.z * 100000 + blockIdx.y * 10000 +
                                                              blockIdx.x * 1000 + threadIdx.z * 100 +
                                                              threadIdx.y * 10 + threadIdx.x;
}

struct Mixed {
  short small;
  unsigned* to;
};

__global__ void mixedArguments(char first, Mixed mixed, unsigned last) {
  *mixed.to = first + mixed.small + last;
}

__global__ void useVariables(unsigned* to) {
  *counterAddress += table[threadIdx.x + 2];
  *to = counter + untouched[threadIdx.x];
}

// Reverses 64 words through static shared memory and the last words of `dynamicWords`.
__global__ void __launch_bounds__(64) reverse(unsigned* data, unsigned dynamicWords) {
  __shared__ unsigned fixed[64];
  extern __shared__ unsigned dynamic[];
  dynamic[dynamicWords - 1 - threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  fixed[threadIdx.x] = dynamic[dynamicWords - 64 + threadIdx.x];
  __syncthreads();
  data[threadIdx.x ^ 1] = fixed[threadIdx.x ^ 1];
}

__global__ void rotateBlocks(unsigned* to, unsigned* scratch) {
  if (threadIdx.x == 0) scratch[blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) to[blockIdx.x] = scratch[(blockIdx.x + 1) % gridDim.x];
}

__global__ void trapNow() {
  __trap();
}

__global__ void assertZero(unsigned value) {
  assert(value == 0);
}

// Each thread samples at one point: x, y, z and a layer.
#define SAMPLER(name, expression)                                                       \
  __global__ void name(float4* to, const float4* points, cudaTextureObject_t texture) { \
    const float4 at = points[threadIdx.x];                                              \
    to[threadIdx.x] = expression;                                                       \
  }
#define SCALAR(expression) make_float4(expression, 0, 0, 0)

SAMPLER(fetchLinear, SCALAR(tex1Dfetch<int>(texture, static_cast<int>(at.x))))
SAMPLER(sample1d, SCALAR(tex1D<float>(texture, at.x)))
SAMPLER(sample2d, SCALAR(tex2D<float>(texture, at.x, at.y)))
SAMPLER(sample2dChannels, tex2D<float4>(texture, at.x, at.y))
SAMPLER(sample3d, SCALAR(tex3D<float>(texture, at.x, at.y, at.z)))
SAMPLER(sampleLayered1d, SCALAR(tex1DLayered<float>(texture, at.x, static_cast<int>(at.w))))
SAMPLER(sampleLayered2d, SCALAR(tex2DLayered<float>(texture, at.x, at.y, static_cast<int>(at.w))))
SAMPLER(sampleCube, SCALAR(texCubemap<float>(texture, at.x, at.y, at.z)))
SAMPLER(sampleLayeredCube,
        SCALAR(texCubemapLayered<float>(texture, at.x, at.y, at.z, static_cast<int>(at.w))))
SAMPLER(sampleLevel, SCALAR(tex2DLod<float>(texture, at.x, at.y, 0)))
SAMPLER(gather, tex2Dgather<float4>(texture, at.x, at.y, 0))
SAMPLER(loadSurface,
        make_float4(surf2Dread<float>(texture, static_cast<int>(at.x) * 4, at.y, cudaBoundaryModeZero),
                    surf2Dread<float>(texture, static_cast<int>(at.x) * 4, at.y, cudaBoundaryModeClamp), 0,
                    0))

__global__ void storeSurface(cudaSurfaceObject_t surface) {
  surf2Dwrite(threadIdx.x + 10.0F * threadIdx.y, surface, static_cast<int>(threadIdx.x * sizeof(float)),
              threadIdx.y);
}
}
