// The device that programs see, launches, errors, textures and resets.
#include <cooperative_groups.h>

#include <cstring>

#include "tests/cudart/support.cuh"

__device__ int resetCounters[2] = {5};

namespace {

__global__ void rotateAcrossGrid(int* values) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const int rank = grid.thread_rank(), size = grid.size();
  values[rank] = rank;
  grid.sync();
  values[size + rank] = values[(rank + blockDim.x) % size];
}

__global__ void reverseInSharedMemory(int* values) {
  __shared__ int tile[threads];
  tile[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = tile[threads - 1 - threadIdx.x];
}

__global__ void countUp() {
  for (int& counter : resetCounters) ++counter;
}

__global__ void gather(int* values, cudaTextureObject_t texture) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  values[index] = tex1Dfetch<int>(texture, count - 1 - index);
}

__global__ void shiftLeft(cudaSurfaceObject_t surface, cudaTextureObject_t texture) {
  const int value = tex2D<int>(texture, threadIdx.x + 1.5f, threadIdx.y + 0.5f);
  surf2Dwrite(value, surface, threadIdx.x * sizeof(int), threadIdx.y);
}

int attribute(cudaDeviceAttr name) {
  int value = -1;
  EXPECT_CUDA(cudaDeviceGetAttribute(&value, name, 0));
  return value;
}

TEST(Device, ThereIsOneWithTheMemoryOfAll) {
  int devices = 0, shown = 0;
  ASSERT_EQ(adsmGetDeviceCount(&devices), adsmSuccess);
  adsmDeviceInfo first{};
  ASSERT_EQ(adsmGetDeviceInfo(&first, 0), adsmSuccess);
  EXPECT_CUDA(cudaGetDeviceCount(&shown));
  EXPECT_EQ(shown, 1);
  EXPECT_CUDA_ERROR(cudaSetDevice(1), cudaErrorInvalidDevice);

  cudaDeviceProp properties{};
  ASSERT_CUDA(cudaGetDeviceProperties(&properties, 0));
  EXPECT_NE(std::strstr(properties.name, first.name), nullptr);
  EXPECT_EQ(properties.major * 10 + properties.minor, first.architecture);
  EXPECT_EQ(properties.warpSize, 32);
  EXPECT_EQ(properties.maxThreadsDim[2], 64);
  EXPECT_EQ(properties.managedMemory, 1);
  EXPECT_EQ(attribute(cudaDevAttrConcurrentManagedAccess), 0);
  EXPECT_GT(properties.totalGlobalMem, first.memoryBytes / 2);
  EXPECT_LE(properties.totalGlobalMem, first.memoryBytes * devices);
}

TEST(Device, ALimitReadsBackAsSet) {
  std::size_t limit = 0;
  EXPECT_CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  EXPECT_CUDA(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
  EXPECT_EQ(limit, 4096);
}

TEST(Launch, ACooperativeGridSizedFromTheDeviceFitsAndALargerOneDoesNot) {
  int perMultiprocessor = 0;
  ASSERT_CUDA(
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&perMultiprocessor, rotateAcrossGrid, threads, 0));
  const int grid = perMultiprocessor * attribute(cudaDevAttrMultiProcessorCount), size = grid * threads;
  int* values = nullptr;
  ASSERT_CUDA(cudaMalloc(&values, 2 * (size + threads) * sizeof(int)));
  void* arguments[] = {&values};
  EXPECT_CUDA(cudaLaunchCooperativeKernel(rotateAcrossGrid, grid, threads, arguments));
  Values expected = ramp(1, threads, size);
  for (int& value : expected) value %= size;
  EXPECT_EQ(download(values + size, size), expected);
  EXPECT_CUDA_ERROR(cudaLaunchCooperativeKernel(rotateAcrossGrid, grid + 1, threads, arguments),
                    cudaErrorCooperativeLaunchTooLarge);
  EXPECT_CUDA(cudaFree(values));
}

TEST(Launch, EveryFormRunsOnceEvenWhenNested) {
  const Ramp values;
  const std::uint64_t before = currentStats().launches;
  const auto launchInner = [&] {
    multiplyAdd<<<blocks, threads>>>(values, 2, 0);
    return 1;
  };
  multiplyAdd<<<1, 1>>>(values, 1, launchInner());
  const cudaLaunchConfig_t configuration{blocks, threads};
  EXPECT_CUDA(cudaLaunchKernelEx(&configuration, multiplyAdd, static_cast<int*>(values), 5, 0));
  Values expected = ramp(10);
  expected[0] = 5;
  EXPECT_EQ(download(values), expected);
  EXPECT_EQ(currentStats().launches - before, 3);
}

TEST(Launch, AttributesDescribeTheKernel) {
  cudaFuncAttributes attributes{};
  ASSERT_CUDA(cudaFuncGetAttributes(&attributes, reverseInSharedMemory));
  EXPECT_EQ(attributes.sharedSizeBytes, threads * sizeof(int));
  EXPECT_EQ(attributes.ptxVersion, 75);
  std::size_t offset = 0, size = 0;
  EXPECT_CUDA(cudaFuncGetParamInfo(reinterpret_cast<void*>(multiplyAdd), 2, &offset, &size));
  EXPECT_EQ(offset, sizeof(int*) + sizeof(int));
  EXPECT_EQ(size, sizeof(int));
}

TEST(Launch, MuchSharedMemoryMustBeAskedFor) {
  constexpr int sharedBytes = 56 << 10;
  const Ramp values;
  reverseInSharedMemory<<<1, threads, sharedBytes>>>(values);
  EXPECT_NE(cudaGetLastError(), cudaSuccess);
  EXPECT_CUDA(
      cudaFuncSetAttribute(reverseInSharedMemory, cudaFuncAttributeMaxDynamicSharedMemorySize, sharedBytes));
  reverseInSharedMemory<<<1, threads, sharedBytes>>>(values);
  EXPECT_EQ(download(values, threads), ramp(-1, threads - 1, threads));
}

TEST(Errors, TheLastOneOutlivesSuccessesUntilItIsRead) {
  multiplyAdd<<<1, 2048>>>(nullptr, 0, 0);
  EXPECT_CUDA(cudaDeviceSynchronize());
  EXPECT_EQ(cudaPeekAtLastError(), cudaErrorInvalidConfiguration);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration);
  EXPECT_CUDA(cudaGetLastError());
}

void accessWildly() {
  multiplyAdd<<<1, 1>>>(reinterpret_cast<int*>(64), 1, 1);
  EXPECT_CUDA_ERROR(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  void* pointer = nullptr;
  EXPECT_CUDA_ERROR(cudaMalloc(&pointer, 1), cudaErrorIllegalAddress);
  EXPECT_EQ(cudaGetLastError(), cudaErrorIllegalAddress);
  EXPECT_EQ(attribute(cudaDevAttrWarpSize), 32);
}

TEST(Errors, AWildAccessIsStickyAndExplainedOnce) {
  EXPECT_IN_NEW_PROCESS(accessWildly(), "^adsm: [^\n]*multiplyAdd[^\n]*\n$");
}

void callUnsupported() {
  cudaIpcMemHandle_t handle;
  for (int call = 0; call < 2; ++call) {
    EXPECT_CUDA_ERROR(cudaIpcGetMemHandle(&handle, nullptr), cudaErrorNotSupported);
  }
}

TEST(Errors, AnUnsupportedCallFailsByNameOnce) {
  EXPECT_IN_NEW_PROCESS(callUnsupported(), "^adsm: cudaIpcGetMemHandle is not supported\n$");
}

void startWithBadSetting() {
  setenv("ADSM_SPLIT", "sometimes", 1);
  int devices = 1;
  EXPECT_CUDA_ERROR(cudaGetDeviceCount(&devices), cudaErrorInitializationError);
  EXPECT_EQ(devices, 0);
}

TEST(Errors, ABadSettingIsNamed) {
  EXPECT_IN_NEW_PROCESS(startWithBadSetting(), "ADSM_SPLIT=sometimes");
}

void resetAndCarryOn() {
  void* counters = nullptr;
  EXPECT_CUDA(cudaGetSymbolAddress(&counters, resetCounters));
  for (int round = 0; round < 2; ++round) {
    void* pointer = nullptr;
    EXPECT_CUDA(cudaMalloc(&pointer, bytes));
    countUp<<<1, 1>>>();
    EXPECT_EQ(download(counters, 2), (Values{6, 1}));
    EXPECT_CUDA(cudaDeviceReset());
    EXPECT_CUDA_ERROR(cudaFree(pointer), cudaErrorInvalidValue);
  }
}

TEST(Device, AResetFreesMemoryAndRestoresVariablesInPlace) {
  EXPECT_IN_NEW_PROCESS(resetAndCarryOn(), "^$");
}

TEST(Textures, OneOverLinearMemorySeesWhatEarlierKernelsWrote) {
  const Ramp source, result;
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {source, cudaCreateChannelDesc<int>(), bytes};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  ASSERT_CUDA(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  multiplyAdd<<<blocks, threads>>>(source, 2, 0);
  gather<<<blocks, threads>>>(result, texture);
  EXPECT_EQ(download(result), ramp(-2, 2 * (count - 1)));
  EXPECT_CUDA(cudaDestroyTextureObject(texture));
}

TEST(Textures, ArraysTakeCopiesTexturesAndSurfaces) {
  constexpr std::size_t row = 4 * sizeof(int);
  const cudaChannelFormatDesc channels = cudaCreateChannelDesc<int>();
  cudaResourceDesc input{cudaResourceTypeArray}, output{cudaResourceTypeArray};
  cudaArray_t &from = input.res.array.array, &to = output.res.array.array;
  ASSERT_CUDA(cudaMallocArray(&from, &channels, 4, 3));
  ASSERT_CUDA(cudaMallocArray(&to, &channels, 4, 3, cudaArraySurfaceLoadStore));
  const Ramp device;
  EXPECT_CUDA(cudaMemcpy2DToArray(from, 0, 0, device, row, row, 3, cudaMemcpyDeviceToDevice));
  // From the middle of the first row into the middle of the last.
  EXPECT_CUDA(cudaMemcpyToArray(from, 3 * sizeof(int), 0, ramp(1, 50).data(), 7 * sizeof(int),
                                cudaMemcpyHostToDevice));
  EXPECT_CUDA_ERROR(cudaMemcpy2DToArray(from, 0, 1, device, row, row, 3, cudaMemcpyDefault),
                    cudaErrorInvalidValue);

  cudaTextureDesc sampling{{cudaAddressModeClamp, cudaAddressModeClamp}};
  cudaTextureObject_t texture = 0, filtered = 0;
  cudaSurfaceObject_t surface = 0;
  ASSERT_CUDA(cudaCreateTextureObject(&texture, &input, &sampling, nullptr));
  ASSERT_CUDA(cudaCreateSurfaceObject(&surface, &output));
  shiftLeft<<<1, dim3(4, 3)>>>(surface, texture);
  const Values expected{1, 2, 50, 50, 52, 53, 54, 54, 56, 10, 11, 11};
  Values host(12);
  EXPECT_CUDA(cudaMemcpy2DFromArray(host.data(), row, to, 0, 0, row, 3, cudaMemcpyDeviceToHost));
  EXPECT_EQ(host, expected);
  EXPECT_CUDA(cudaMemcpyFromArray(device, to, 0, 0, 3 * row, cudaMemcpyDeviceToDevice));
  EXPECT_EQ(download(device, 12), expected);

  sampling.filterMode = cudaFilterModeLinear;
  EXPECT_CUDA_ERROR(cudaCreateTextureObject(&filtered, &input, &sampling, nullptr),
                    cudaErrorInvalidFilterSetting);
  EXPECT_CUDA(cudaDestroyTextureObject(texture));
  EXPECT_CUDA(cudaDestroySurfaceObject(surface));
  EXPECT_CUDA(cudaFreeArray(from));
  EXPECT_CUDA(cudaFreeArray(to));
}

}  // namespace
