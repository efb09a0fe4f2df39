// The other half of caller.cu.
#include <cstdio>

__device__ int scale = 10;

static __device__ int offset = 500;

template <typename Number>
__device__ __noinline__ Number doubled(Number x) {
  return x + x;
}

__device__ int scaled(int x) {
  if (x < 0) printf("callee\n");
  return doubled(x) * scale + offset++;
}
