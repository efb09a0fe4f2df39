/* A library that launches through the driver in the current context, as cuBLAS does. */
#include <cuda.h>
#include <cudaTypedefs.h>

__attribute__((visibility("default"))) int triple(int* values, int blocks, int threads, CUstream stream) {
  static CUfunction kernel;
  if (kernel == NULL) {
    PFN_cuModuleLoadDataEx_v2010 load = NULL;
    PFN_cuModuleGetFunction_v2000 find = NULL;
    CUmodule module = NULL;
    cuGetProcAddress("cuModuleLoadDataEx", (void**)&load, CUDA_VERSION, 0, NULL);
    cuGetProcAddress("cuModuleGetFunction", (void**)&find, CUDA_VERSION, 0, NULL);
    load(&module, NULL, 0, NULL, NULL);
    find(&kernel, module, "tripleKernel");
  }
  void* arguments[] = {&values};
  return cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, NULL);
}
