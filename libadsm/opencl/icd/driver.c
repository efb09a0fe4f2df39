/* What an OpenCL loader looks for in a driver. libadsm must not export these names, which are the loader's
 * too. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include "libadsm/opencl/icd/entry.h"

typedef cl_int (*ListPlatforms)(cl_uint, cl_platform_id*, cl_uint*);
typedef cl_int (*DescribePlatform)(cl_platform_id, cl_platform_info, size_t, void*, size_t*);

static void* find(const char* name) {
  static const char here = 0;
  return adsmInternalOpenclFunction(&here, name);
}

ADSM_API void* clGetExtensionFunctionAddress(const char* name) {
  return find(name);
}

ADSM_API cl_int clIcdGetPlatformIDsKHR(cl_uint capacity, cl_platform_id* platforms, cl_uint* count) {
  return ((ListPlatforms)find("clIcdGetPlatformIDsKHR"))(capacity, platforms, count);
}

ADSM_API cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t capacity,
                                  void* value, size_t* size) {
  return ((DescribePlatform)find("clGetPlatformInfo"))(platform, name, capacity, value, size);
}
