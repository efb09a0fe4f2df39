// Allocation, copies, fills and variables.
#include <algorithm>
#include <cstdint>

#include "tests/cudart/support.cuh"

__device__ int deviceTable[count] = {7, 8, 9};
__constant__ int constantFactors[4];
__managed__ int managedTotal = 100;
__managed__ int managedValues[count];

namespace {

__global__ void useVariables() {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  deviceTable[index] = index * constantFactors[2];
  managedValues[index] += deviceTable[index];
}

__global__ void addToTotal() {
  atomicAdd(&managedTotal, 1);
}

cudaPointerAttributes attributesOf(const void* pointer) {
  cudaPointerAttributes attributes{};
  EXPECT_CUDA(cudaPointerGetAttributes(&attributes, pointer));
  return attributes;
}

TEST(Memory, DeviceMemoryGoesThroughAKernelAndBack) {
  const Ramp first, second;
  multiplyAdd<<<blocks, threads>>>(first, 3, 1);
  EXPECT_CUDA(cudaMemcpy(second, first, bytes, cudaMemcpyDeviceToDevice));
  multiplyAdd<<<blocks, threads>>>(second, 2, 0);
  EXPECT_EQ(download(first), ramp(3, 1));
  EXPECT_EQ(download(second), ramp(6, 2));
  EXPECT_EQ(attributesOf(first + 5).type, cudaMemoryTypeDevice);
  EXPECT_EQ(attributesOf(first + 5).devicePointer, first + 5);
}

TEST(Memory, ManagedMemoryIsCurrentWhateverTheHints) {
  const Ramp values(cudaMemoryTypeManaged);
  const cudaMemLocation device{cudaMemLocationTypeDevice, 0}, host{cudaMemLocationTypeHost};
  EXPECT_CUDA(cudaMemAdvise(values, bytes, cudaMemAdviseSetReadMostly, device));
  EXPECT_CUDA(cudaStreamAttachMemAsync(nullptr, values, 0, cudaMemAttachGlobal));
  EXPECT_CUDA(cudaMemPrefetchAsync(values, bytes, device, 0));
  multiplyAdd<<<blocks, threads>>>(values, 2, 5);
  EXPECT_CUDA(cudaMemPrefetchAsync(values, bytes / 2, host, 0));
  EXPECT_EQ(Values(values + 0, values + count), ramp(2, 5));
  EXPECT_EQ(attributesOf(values).type, cudaMemoryTypeManaged);
  EXPECT_CUDA_ERROR(cudaMemPrefetchAsync(values, bytes, {cudaMemLocationTypeDevice, 1}, 0),
                    cudaErrorInvalidDevice);
}

TEST(Memory, BlockingCallsAreDoneWithPinnedMemoryWhenTheyReturn) {
  const Ramp device;
  int* pinned = nullptr;
  ASSERT_CUDA(cudaMallocHost(&pinned, bytes));
  EXPECT_CUDA(cudaMemcpy(pinned, device, bytes, cudaMemcpyDeviceToHost));
  EXPECT_EQ(Values(pinned, pinned + count), ramp());
  EXPECT_CUDA(cudaMemcpy(device, pinned, bytes, cudaMemcpyHostToDevice));
  EXPECT_CUDA(cudaMemset(pinned, 1, bytes));
  EXPECT_EQ(Values(pinned, pinned + count), Values(count, 0x01010101));
  EXPECT_EQ(download(device), ramp());
  EXPECT_CUDA_ERROR(cudaFree(pinned), cudaErrorInvalidValue);
  EXPECT_CUDA(cudaFreeHost(pinned));
}

TEST(Memory, KernelsReachMappedAndRegisteredHostMemory) {
  Values registered = ramp();
  int* mapped = nullptr;
  ASSERT_CUDA(cudaHostAlloc(&mapped, bytes, cudaHostAllocMapped));
  std::iota(mapped, mapped + count, 0);
  EXPECT_EQ(attributesOf(registered.data()).type, cudaMemoryTypeUnregistered);
  ASSERT_CUDA(cudaHostRegister(registered.data(), bytes, cudaHostRegisterMapped));
  EXPECT_CUDA_ERROR(cudaHostRegister(registered.data(), bytes, 0), cudaErrorHostMemoryAlreadyRegistered);
  for (int* host : {mapped, registered.data()}) {
    int* device = nullptr;
    ASSERT_CUDA(cudaHostGetDevicePointer(&device, host, 0));
    multiplyAdd<<<blocks, threads>>>(device, 4, 4);
    EXPECT_CUDA(cudaDeviceSynchronize());
    EXPECT_EQ(Values(host, host + count), ramp(4, 4));
    EXPECT_EQ(attributesOf(host + 1).type, cudaMemoryTypeHost);
  }
  EXPECT_CUDA(cudaHostUnregister(registered.data()));
  EXPECT_CUDA_ERROR(cudaHostUnregister(registered.data()), cudaErrorHostMemoryNotRegistered);
  EXPECT_CUDA(cudaFreeHost(mapped));
}

TEST(Memory, RectanglesLeaveTheBytesAroundThemAlone) {
  constexpr std::size_t row = 5 * sizeof(int);
  char* device = nullptr;
  std::size_t pitch = 0;
  ASSERT_CUDA(cudaMallocPitch(&device, &pitch, row, 3));
  EXPECT_GE(pitch, row);
  EXPECT_CUDA(cudaMemcpy2D(device, pitch, ramp().data(), row, row, 3, cudaMemcpyHostToDevice));
  EXPECT_CUDA(cudaMemset2D(device + pitch + sizeof(int), pitch, 0, 2 * sizeof(int), 2));
  Values host(18, -1);
  EXPECT_CUDA(cudaMemcpy2D(host.data(), 6 * sizeof(int), device, pitch, row, 3, cudaMemcpyDeviceToHost));
  EXPECT_EQ(host, (Values{0, 1, 2, 3, 4, -1, 5, 0, 0, 8, 9, -1, 10, 0, 0, 13, 14, -1}));
  EXPECT_CUDA_ERROR(cudaMemcpy2D(device, 4, host.data(), row, row, 3, cudaMemcpyDefault),
                    cudaErrorInvalidPitchValue);
  EXPECT_CUDA(cudaFree(device));
}

TEST(Memory, RowsMayLieFarApartWithUntouchedMemoryBetween) {
  constexpr std::size_t pitch = 8 << 20, row = 2 * sizeof(int);
  int* device = nullptr;
  Values host(6, -1);
  ASSERT_CUDA(cudaMalloc(&device, 3 * pitch));
  EXPECT_CUDA(cudaMemcpy2D(device, pitch, ramp().data(), row, row, 3, cudaMemcpyHostToDevice));
  EXPECT_CUDA(cudaMemset2D(device, pitch, 0xff, sizeof(int), 3));
  EXPECT_CUDA(cudaMemcpy2D(host.data(), row, device, pitch, row, 3, cudaMemcpyDeviceToHost));
  EXPECT_EQ(host, (Values{-1, 1, -1, 3, -1, 5}));
  // Never written, so adsm itself has to clear these rows.
  EXPECT_CUDA(cudaMemcpy2D(host.data(), row, device + 8, pitch, row, 3, cudaMemcpyDeviceToHost));
  EXPECT_EQ(host, Values(6, 0));
  EXPECT_CUDA(cudaFree(device));
}

TEST(Memory, ABoxIsCopiedBetweenItsPositions) {
  constexpr std::size_t row = 3 * sizeof(int);
  cudaPitchedPtr device{};
  ASSERT_CUDA(cudaMalloc3D(&device, {row, 2, 2}));
  EXPECT_CUDA(cudaMemset3D(device, 0xff, {row, 2, 2}));
  Values cube = ramp(1, 0, 27), result(12);
  cudaMemcpy3DParms in{}, out{};
  in.srcPtr = {cube.data(), row, row, 3};
  in.srcPos = {sizeof(int), 2, 1};
  in.dstPtr = out.srcPtr = device;
  in.dstPos = {0, 1, 0};
  in.extent = {2 * sizeof(int), 1, 2};
  out.dstPtr = {result.data(), row, row, 2};
  out.extent = {row, 2, 2};
  in.kind = out.kind = cudaMemcpyDefault;
  EXPECT_CUDA(cudaMemcpy3DAsync(&in));
  EXPECT_CUDA(cudaMemcpy3D(&out));
  EXPECT_EQ(result, (Values{-1, -1, -1, 16, 17, -1, -1, -1, -1, 25, 26, -1}));
  EXPECT_CUDA(cudaFree(device.ptr));
}

TEST(Memory, PeerAndBatchCopiesMoveTheirRanges) {
  const Ramp first, second;
  const Stream stream;
  EXPECT_CUDA(cudaMemcpyPeer(first, 0, second + 10, 0, 2 * sizeof(int)));
  void* destinations[] = {first + 2, first + 4};
  const void* sources[] = {second + 20, second + 40};
  const std::size_t sizes[] = {sizeof(int), 2 * sizeof(int)};
  cudaMemcpyAttributes attributes{cudaMemcpySrcAccessOrderStream};
  std::size_t firstIndex = 0;
  EXPECT_CUDA(cudaMemcpyBatchAsync(destinations, sources, sizes, 2, &attributes, &firstIndex, 1, stream));
  EXPECT_EQ(download(first, 7), (Values{10, 11, 20, 3, 40, 41, 6}));
  EXPECT_CUDA_ERROR(cudaMemcpyPeer(first, 1, second, 0, bytes), cudaErrorInvalidDevice);
}

TEST(Memory, BadArgumentsGiveCudasCodes) {
  const Ramp device;
  Values host(count + 1);
  void* pointer = nullptr;
  EXPECT_CUDA_ERROR(cudaMalloc(nullptr, 1), cudaErrorInvalidValue);
  EXPECT_CUDA_ERROR(cudaMalloc(&pointer, SIZE_MAX / 2), cudaErrorMemoryAllocation);
  EXPECT_CUDA_ERROR(cudaFree(device + 1), cudaErrorInvalidValue);
  EXPECT_CUDA_ERROR(cudaFree(host.data()), cudaErrorInvalidValue);
  EXPECT_CUDA_ERROR(cudaMemcpy(device, host.data(), bytes + 1, cudaMemcpyHostToDevice),
                    cudaErrorInvalidValue);
  EXPECT_CUDA_ERROR(cudaMemcpy(host.data(), device, bytes, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  EXPECT_CUDA_ERROR(cudaMemcpy(device, host.data(), bytes, static_cast<cudaMemcpyKind>(7)),
                    cudaErrorInvalidMemcpyDirection);
  EXPECT_CUDA_ERROR(cudaMemset(host.data(), 0, bytes), cudaErrorInvalidValue);
  EXPECT_CUDA(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyDefault));
  EXPECT_CUDA(cudaFree(nullptr));
}

TEST(Memory, StreamOrderedMemoryServesTheWorkBeforeItsFreeAndIsCounted) {
  const Stream stream(cudaStreamNonBlocking);
  cudaMemPoolProps properties{
      cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
  cudaMemPool_t pool = nullptr;
  ASSERT_CUDA(cudaMemPoolCreate(&pool, &properties));
  const Ramp result;
  int *scratch = nullptr, *next = nullptr;
  ASSERT_CUDA(cudaMallocFromPoolAsync(&scratch, bytes, pool, stream));
  EXPECT_CUDA(cudaMemsetAsync(scratch, 0, bytes, stream));
  multiplyAdd<<<blocks, threads, 0, stream>>>(scratch, 1, 9);
  EXPECT_CUDA(cudaMemcpyAsync(result, scratch, bytes, cudaMemcpyDefault, stream));
  EXPECT_CUDA(cudaFreeAsync(scratch, stream));
  ASSERT_CUDA(cudaMallocAsync(&next, bytes, nullptr));
  EXPECT_CUDA(cudaMemset(next, 1, bytes));
  EXPECT_CUDA(cudaFree(next));
  EXPECT_EQ(download(result), Values(count, 9));

  std::uint64_t used = 1, peak = 0;
  EXPECT_CUDA(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
  EXPECT_CUDA(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &peak));
  EXPECT_EQ(used, 0);
  EXPECT_EQ(peak, bytes);
  EXPECT_CUDA(cudaMemPoolDestroy(pool));
}

TEST(Variables, EachHasOneCopyThatHostAndKernelsShare) {
  Values initial(3);
  EXPECT_CUDA(cudaMemcpyFromSymbol(initial.data(), deviceTable, 3 * sizeof(int), sizeof(int)));
  EXPECT_EQ(initial, (Values{8, 9, 0}));
  std::fill_n(managedValues, count, 1);
  for (const int factor : {2, 3}) {
    EXPECT_CUDA(cudaMemcpyToSymbolAsync(constantFactors, &factor, sizeof factor, 2 * sizeof(int)));
    useVariables<<<blocks, threads>>>();
  }
  EXPECT_EQ(Values(managedValues, managedValues + count), ramp(5, 1));

  int* table = nullptr;
  ASSERT_CUDA(cudaGetSymbolAddress(reinterpret_cast<void**>(&table), deviceTable));
  multiplyAdd<<<blocks, threads>>>(table, 1, 4);
  EXPECT_EQ(download(table), ramp(3, 4));
}

TEST(Variables, AManagedOneStartsAtItsInitialValueAndIsASymbolToo) {
  addToTotal<<<blocks, threads>>>();
  int total = 0;
  EXPECT_CUDA(cudaMemcpyFromSymbol(&total, managedTotal, sizeof total));
  EXPECT_EQ(total, 100 + count);
  EXPECT_EQ(managedTotal, 100 + count);
}

TEST(Variables, ACopyMustStayInsideARealSymbol) {
  std::size_t size = 0;
  EXPECT_CUDA(cudaGetSymbolSize(&size, constantFactors));
  EXPECT_EQ(size, 4 * sizeof(int));
  EXPECT_CUDA_ERROR(cudaMemcpyToSymbol(constantFactors, &size, sizeof size, 12), cudaErrorInvalidValue);
  EXPECT_CUDA_ERROR(cudaMemcpyToSymbol(size, &size, sizeof size), cudaErrorInvalidSymbol);
}

}  // namespace
