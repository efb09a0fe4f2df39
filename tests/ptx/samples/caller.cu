// With callee.cu, a program for separate compilation. Each file has its own `offset` and its own string
// literal.
#include <cstdio>

extern __device__ int scale;
extern __device__ int scaled(int x);

static __device__ int offset = 1;

template <typename Number>
__device__ __noinline__ Number doubled(Number x) {
  return x + x;
}

extern "C" __global__ void callAcrossFiles(int* out) {
  if (out == nullptr) printf("caller\n");
  *out = scaled(doubled(*out)) + scale + offset++;
}
