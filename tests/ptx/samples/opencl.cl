// For clang's nvptx64 target, with its built-in functions in place of an OpenCL library.
typedef float float4 __attribute__((ext_vector_type(4)));

__constant float weights[3] = {0.25f, 0.5f, 0.25f};

__kernel void smooth(__global const float* in, __global float4* out, __local float* tile, int count) {
  const int thread = __nvvm_read_ptx_sreg_tid_x();
  const int i = __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + thread;
  tile[thread] = in[i];
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < count; ++k) sum += weights[k % 3] * tile[thread + k];
  out[i] = (float4)(sum);
}
