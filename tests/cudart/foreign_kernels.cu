// Built into a library without PTX, and to the PTX that the mock driver takes for its machine code.
extern "C" __global__ void tripleKernel(int* values) {
  values[blockIdx.x * blockDim.x + threadIdx.x] *= 3;
}

extern "C" int triple(int* values, int blocks, int threads, cudaStream_t stream) {
  tripleKernel<<<blocks, threads, 0, stream>>>(values);
  return cudaGetLastError();
}
