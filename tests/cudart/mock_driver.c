/* A libcuda.so.1 with six GPUs, made of the virtual ones in checking mode. Like NVIDIA's, it shows only those
   in CUDA_VISIBLE_DEVICES, and it runs a module that has no PTX: by taking the PTX of foreign_kernels.cu. */
#include <adsm/virtual.h>
#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

static void* virtualGpus;
static PFN_cuModuleLoadDataEx_v2010 loadModule;

static unsigned visibleDevices(void) {
  const char* list = getenv("CUDA_VISIBLE_DEVICES");
  if (list == NULL) return 6;
  unsigned count = *list != '\0';
  for (; *list != '\0'; ++list) count += *list == ',';
  return count;
}

/* With no image, too, it loads that PTX. */
static CUresult loadMachineCode(CUmodule* module, const void* image, unsigned count, CUjit_option* options,
                                void** values) {
  const CUresult result =
      image != NULL ? loadModule(module, image, count, options, values) : CUDA_ERROR_NO_BINARY_FOR_GPU;
  if (result != CUDA_ERROR_NO_BINARY_FOR_GPU) return result;
  static char text[1 << 16];
  FILE* file = fopen(FOREIGN_PTX, "r");
  if (file == NULL) return CUDA_ERROR_FILE_NOT_FOUND;
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  fclose(file);
  return loadModule(module, text, count, options, values);
}

EXPORT CUresult cuInit(unsigned flags) {
  const adsmVirtualMachine machine = {
      .devices = visibleDevices(), .peerAccess = 1, .memoryBytes = 1U << 28, .checking = 1, .seed = 1};
  if (machine.devices == 0) return CUDA_ERROR_NO_DEVICE;
  virtualGpus = dlopen(VIRTUAL_GPUS, RTLD_NOW);
  ((adsmVirtualConfigureFunction)dlsym(virtualGpus, "adsmVirtualConfigure"))(&machine);
  return ((PFN_cuInit_v2000)dlsym(virtualGpus, "cuInit"))(flags);
}

EXPORT CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags,
                                 CUdriverProcAddressQueryResult* status) {
  const CUresult result = ((PFN_cuGetProcAddress_v12000)dlsym(virtualGpus, "cuGetProcAddress_v2"))(
      name, function, version, flags, status);
  if (strcmp(name, "cuModuleLoadDataEx") == 0) {
    loadModule = (PFN_cuModuleLoadDataEx_v2010)*function;
    *function = (void*)loadMachineCode;
  }
  return result;
}

EXPORT CUresult cuLaunchKernel(CUfunction kernel, unsigned gridX, unsigned gridY, unsigned gridZ,
                               unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                               CUstream stream, void** arguments, void** extra) {
  PFN_cuLaunchKernel_v4000 launch = NULL;
  cuGetProcAddress("cuLaunchKernel", (void**)&launch, CUDA_VERSION, 0, NULL);
  return launch(kernel, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, arguments, extra);
}
