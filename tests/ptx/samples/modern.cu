// Instructions of sm_80 and later that take addresses.
#include <cuda_pipeline.h>
#include <mma.h>

extern "C" __global__ void copyAsynchronously(const int4* in, int4* out, unsigned bytes) {
  __shared__ int4 staged[64];
  const auto target = static_cast<unsigned>(__cvta_generic_to_shared(&staged[threadIdx.x]));
  asm volatile("prefetch.global.L2 [%0];" ::"l"(in));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(in + threadIdx.x),
               "r"(bytes));
  __pipeline_memcpy_async(&staged[32 + threadIdx.x], in + 32 + threadIdx.x, sizeof(int4));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  out[threadIdx.x] = staged[63 - threadIdx.x];
}

extern "C" __global__ void multiplyTiles(const half* a, const half* b, float* c, unsigned stride) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 32, 8, 16, half, row_major> left;
  fragment<matrix_b, 32, 8, 16, half, col_major> right;
  fragment<accumulator, 32, 8, 16, float> product;
  fill_fragment(product, 0);
  load_matrix_sync(left, a, stride);
  load_matrix_sync(right, b, stride);
  mma_sync(product, left, right, product);
  store_matrix_sync(c, product, stride, mem_row_major);
}
