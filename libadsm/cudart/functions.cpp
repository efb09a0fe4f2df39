// Kernels' attributes and occupancy, as the first device reports them.
#include <mutex>
#include <numeric>
#include <set>

#include "libadsm/cudart/status.hpp"
#include "libadsm/runtime/runtime.hpp"

using namespace adsm;
using namespace adsm::cudart;

namespace {

CUfunction functionOf(const void* kernel) {
  require(kernel != nullptr, cudaErrorInvalidDeviceFunction);
  return runtime::driverFunction(kernel);
}

int attributeOf(CUfunction function, CUfunction_attribute attribute) {
  const driver::Driver& driver = runtime::firstDevice().driver;
  int value = 0;
  driver.check(driver.FuncGetAttribute(&value, attribute, function), "read a kernel's attribute");
  return value;
}

int occupancyOf(CUfunction function, int blockSize, std::size_t sharedBytes) {
  const driver::Driver& driver = runtime::firstDevice().driver;
  int blocks = 0;
  driver.check(driver.OccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, blockSize, sharedBytes),
               "compute a kernel's occupancy");
  return blocks;
}

// cudaFuncGetName lends its text for good.
struct Names {
  std::mutex mutex;
  std::set<std::string> texts;
};

}  // namespace

extern "C" {

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return call([&] {
    CUfunction function = functionOf(kernel);
    cudaFuncAttributes& result = at(attributes) = {};
    result.sharedSizeBytes = attributeOf(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    result.constSizeBytes = attributeOf(function, CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES);
    result.localSizeBytes = attributeOf(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
    result.maxThreadsPerBlock = attributeOf(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    result.numRegs = attributeOf(function, CU_FUNC_ATTRIBUTE_NUM_REGS);
    result.ptxVersion = attributeOf(function, CU_FUNC_ATTRIBUTE_PTX_VERSION);
    result.binaryVersion = attributeOf(function, CU_FUNC_ATTRIBUTE_BINARY_VERSION);
    result.cacheModeCA = attributeOf(function, CU_FUNC_ATTRIBUTE_CACHE_MODE_CA);
    result.maxDynamicSharedSizeBytes = attributeOf(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    result.preferredShmemCarveout = attributeOf(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
  });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return call([&] {
    require(attribute >= cudaFuncAttributeMaxDynamicSharedMemorySize && attribute < cudaFuncAttributeMax);
    if (attribute > cudaFuncAttributePreferredSharedMemoryCarveout)
      refuse("cudaFuncSetAttribute for clusters");
    runtime::setKernelAttribute(kernel, static_cast<CUfunction_attribute>(attribute), value);
  });
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute, int value,
                                            int device) {
  const cudaError_t code = query([&] { requireDevice(device); });
  return code != cudaSuccess ? code : cudaFuncSetAttribute(kernel, attribute, value);
}

// CUDA treats these two as preferences, which it may ignore.
cudaError_t cudaFuncSetCacheConfig(const void* kernel, cudaFuncCache preference) {
  return call([&] {
    runtime::kernelName(kernel);
    require(preference <= cudaFuncCachePreferEqual);
  });
}

cudaError_t cudaFuncSetSharedMemConfig(const void* kernel, cudaSharedMemConfig preference) {
  return call([&] {
    runtime::kernelName(kernel);
    require(preference <= cudaSharedMemBankSizeEightByte);
  });
}

cudaError_t cudaFuncGetName(const char** name, const void* kernel) {
  return call([&] {
    std::string text = runtime::kernelName(kernel);
    auto& names = immortal<Names>();
    const std::lock_guard lock(names.mutex);
    at(name) = names.texts.insert(std::move(text)).first->c_str();
  });
}

cudaError_t cudaFuncGetParamInfo(const void* kernel, size_t index, size_t* offset, size_t* size) {
  return call([&] {
    const auto& slots = runtime::kernelParameters(kernel).slots;
    require(index < slots.size());
    at(offset) = slots[index].offset;
    if (size != nullptr) *size = slots[index].size;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel,
                                                                   int blockSize, size_t sharedBytes,
                                                                   unsigned flags) {
  return call([&] {
    require(flags <= cudaOccupancyDisableCachingOverride);
    at(blocks) = occupancyOf(functionOf(kernel), blockSize, sharedBytes);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int blockSize,
                                                          size_t sharedBytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, blockSize, sharedBytes, 0);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* sharedBytes, const void* kernel, int blocks,
                                                      int blockSize) {
  return call([&] {
    CUfunction function = functionOf(kernel);
    const auto fits = [&](int bytes) { return occupancyOf(function, blockSize, bytes) >= blocks; };
    require(blocks > 0 && fits(0));
    int enough = 0;
    int tooMuch = attributeOf(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) + 1;
    while (tooMuch - enough > 1) {
      const int middle = std::midpoint(enough, tooMuch);
      (fits(middle) ? enough : tooMuch) = middle;
    }
    at(sharedBytes) = enough;
  });
}
}
