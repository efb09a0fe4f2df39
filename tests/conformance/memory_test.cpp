#include <algorithm>

#include "tests/conformance/support.hpp"

namespace adsm::test {
namespace {

constexpr std::size_t piece = 2 << 20, pieceWords = piece / 4;

TEST(Allocation, PastTheDevicesMemoryFailsAndIsNotSticky) {
  std::size_t total = 0, free = 0, reported = 0;
  ok(cu().DeviceTotalMem(&total, 0));
  ok(cu().MemGetInfo(&free, &reported));
  EXPECT_LE(free, reported);
  CUdeviceptr address = 0;
  EXPECT_EQ(cu().MemAlloc(&address, 2 * total), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cu().MemAlloc(&address, 0), CUDA_ERROR_INVALID_VALUE);
  address = upload({1, 2, 3});
  EXPECT_EQ(address % 256, 0U);
  EXPECT_EQ(download(address, 3), (Words{1, 2, 3}));
  ok(cu().MemFree(address));
  EXPECT_EQ(cu().MemFree(address), CUDA_ERROR_INVALID_VALUE);
}

TEST(PinnedMemory, HasOneAddressOnBothSides) {
  unsigned* host = allocatePinned(2);
  EXPECT_EQ(devicePointerOf(host + 1), reinterpret_cast<CUdeviceptr>(host + 1));
  ok(launch(kernel("store"), {}, host + 1, 42));
  ok(cu().CtxSynchronize());
  EXPECT_EQ(host[1], 42U);
  EXPECT_EQ(cu().MemFreeHost(host), CUDA_SUCCESS);
}

TEST(Registration, ServesABatchOfCopiesEachWay) {
  unsigned* host = mapSharedMemory(piece);
  ok(cu().MemHostRegister(host, piece, CU_MEMHOSTREGISTER_PORTABLE));
  std::ranges::copy(Words{1, 2, 3, 4}, host);
  const CUdeviceptr onDevice = mapChunk(reserve(chunkBytes()), 0),
                    onHost = reinterpret_cast<CUdeviceptr>(host);
  CUstream stream = newStream();
  const auto copyBoth = [&](std::vector<CUdeviceptr> to, std::vector<CUdeviceptr> from) {
    std::size_t bytes[] = {4, 8}, first = 0;
    CUmemcpyAttributes attributes{.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    ok(cu().MemcpyBatchAsync(to.data(), from.data(), bytes, 2, &attributes, &first, 1, stream));
  };
  copyBoth({onDevice, onDevice + 64}, {onHost, onHost + 8});
  copyBoth({onHost + 24, onHost + 16}, {onDevice, onDevice + 64});
  ok(cu().StreamSynchronize(stream));
  EXPECT_EQ(Words(host + 4, host + 7), (Words{3, 4, 1}));
  ok(cu().MemHostUnregister(host));
}

TEST(Registration, OfAMemfdServesCopiesOnEveryDevice) {
  unsigned* host = mapSharedMemory(2 * piece);
  ok(cu().MemHostRegister(host, piece, CU_MEMHOSTREGISTER_PORTABLE));
  ok(cu().MemHostRegister(host + pieceWords, piece, CU_MEMHOSTREGISTER_PORTABLE));
  for (int device = 0; device < deviceCount(); ++device) {
    const OnDevice current(device);
    const Words words = sequence(pieceWords, device);
    std::ranges::copy(words, host);
    const CUdeviceptr address = mapChunk(reserve(chunkBytes()), device);
    CUstream stream = newStream();
    ok(cu().MemcpyHtoDAsync(address, host, piece, stream));
    ok(cu().MemcpyDtoHAsync(host + pieceWords, address, piece, stream));
    ok(cu().StreamSynchronize(stream));
    EXPECT_TRUE(std::equal(words.begin(), words.end(), host + pieceWords));
  }
  ok(cu().MemHostUnregister(host));
  ok(cu().MemHostUnregister(host + pieceWords));
}

TEST(Registration, LetsKernelsReachTheMemory) {
  Words host(4096);
  ok(cu().MemHostRegister(host.data(), 4096 * sizeof(unsigned), CU_MEMHOSTREGISTER_DEVICEMAP));
  ok(launch(kernel("store"), {}, devicePointerOf(&host[9]), 42));
  ok(cu().CtxSynchronize());
  EXPECT_EQ(host[9], 42U);
  ok(cu().MemHostUnregister(host.data()));
  CUdeviceptr address = 0;
  EXPECT_EQ(cu().MemHostGetDevicePointer(&address, host.data(), 0), CUDA_ERROR_INVALID_VALUE);
}

TEST(Registration, HappensOnceAndCoversWholeCopies) {
  unsigned* host = mapSharedMemory(2 * piece);
  const CUdeviceptr address = allocate(2 * piece);
  ok(cu().MemHostRegister(host, piece, 0));
  EXPECT_EQ(cu().MemHostRegister(host, piece, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  EXPECT_EQ(cu().MemcpyHtoDAsync(address, host, 2 * piece, nullptr), CUDA_ERROR_INVALID_VALUE);
  ok(cu().MemHostUnregister(host));
  EXPECT_EQ(cu().MemHostUnregister(host), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

TEST(Mappings, FillAHugeWindowSparsely) {
  constexpr std::size_t window = std::size_t{1} << 40;
  const CUdeviceptr base = reserve(window), last = base + window - chunkBytes();
  for (const CUdeviceptr address : {base, last}) {
    ok(launch(kernel("store"), {}, mapChunk(address, 0), address == base ? 1 : 2));
  }
  EXPECT_EQ(download(base, 1), Words{1});
  EXPECT_EQ(download(last, 1), Words{2});
  for (const CUdeviceptr address : {base, last}) ok(cu().MemUnmap(address, chunkBytes()));
  EXPECT_EQ(cu().MemAddressFree(base, window), CUDA_SUCCESS);
}

TEST(Mappings, ThatTouchAreOneRangeForCopiesAndKernels) {
  const CUdeviceptr base = reserve(2 * chunkBytes());
  mapChunk(base, 0);
  const CUdeviceptr across = mapChunk(base + chunkBytes(), 0) - 128;
  write(across, sequence(64).data(), 256);
  ok(launch(kernel("add"), {2, 32}, across, across, 5));
  EXPECT_EQ(download(across, 64), sequence(64, 5));
}

TEST(Mappings, OfOneHandleShareItsBytesWhichOutliveItsRelease) {
  const CUmemGenericAllocationHandle handle = createChunk(0);
  const CUdeviceptr first = reserve(chunkBytes()), second = reserve(chunkBytes());
  for (const CUdeviceptr address : {first, second}) {
    ok(cu().MemMap(address, chunkBytes(), 0, handle, 0));
    ok(grant(address, chunkBytes(), 0));
  }
  ok(cu().MemRelease(handle));
  write(first, sequence(4).data(), 16);
  ok(cu().MemUnmap(first, chunkBytes()));
  EXPECT_EQ(download(second, 4), sequence(4));
}

TEST(Mappings, MustBeGranularReservedAndUnused) {
  const CUmemAllocationProp description = memoryOn(0);
  CUmemGenericAllocationHandle handle = 0;
  EXPECT_EQ(cu().MemCreate(&handle, chunkBytes() / 2, &description, 0), CUDA_ERROR_INVALID_VALUE);
  handle = createChunk(0);
  const CUdeviceptr base = reserve(2 * chunkBytes());
  EXPECT_NE(cu().MemMap(base + 4096, chunkBytes(), 0, handle, 0), CUDA_SUCCESS);
  ok(cu().MemMap(base, chunkBytes(), 0, handle, 0));
  EXPECT_NE(cu().MemMap(base, chunkBytes(), 0, handle, 0), CUDA_SUCCESS);
  EXPECT_NE(grant(base, 2 * chunkBytes(), 0), CUDA_SUCCESS);
  EXPECT_NE(cu().MemUnmap(base, chunkBytes() / 2), CUDA_SUCCESS);
  ok(cu().MemUnmap(base, chunkBytes()));
  ok(cu().MemAddressFree(base, 2 * chunkBytes()));
  EXPECT_NE(cu().MemMap(base, chunkBytes(), 0, handle, 0), CUDA_SUCCESS);
}

TEST(Peers, CopyWithoutAGrant) {
  if (deviceCount() < 2) GTEST_SKIP() << "needs two GPUs";
  const CUdeviceptr here = mapChunk(reserve(chunkBytes()), 0), there = mapChunk(reserve(chunkBytes()), 1);
  write(here, sequence(100).data(), 400);
  const OnDevice peer(1);
  ok(cu().MemcpyPeerAsync(there, contextOf(1), here, contextOf(0), 400, nullptr));
  EXPECT_EQ(download(there, 100), sequence(100));
}

TEST(Peers, ReachEachOthersMemoryWithAGrant) {
  if (!havePeers()) GTEST_SKIP() << "needs two GPUs with peer access";
  const CUdeviceptr there = mapChunk(reserve(chunkBytes()), 1);
  ok(grant(there, chunkBytes(), 0));
  ok(launch(kernel("add"), {1, 32}, there, upload(sequence(32)), 3));
  ok(cu().CtxSynchronize());
  const OnDevice peer(1);
  EXPECT_EQ(download(there, 32), sequence(32, 3));
}

TEST(Copies, AndFillsTakeAnyAlignment) {
  const CUdeviceptr from = upload({0x44332211, 0x88776655}), to = upload({0, 0, 0});
  ok(cu().MemcpyDtoDAsync(to + 3, from + 1, 5, nullptr));
  ok(cu().MemsetD8Async(to + 9, 0xab, 2, nullptr));
  EXPECT_EQ(download(to, 3), (Words{0x22000000, 0x66554433, 0x00abab00}));
}

TEST(Copies, OfLargePageableMemoryArrive) {
  const Words words = sequence(pieceWords);
  EXPECT_TRUE(download(upload(words), pieceWords) == words);
}

TEST(Copies, OfRectanglesLeaveTheRestAlone) {
  const Words host = sequence(12);  // 3 rows of 4
  const CUdeviceptr device = upload(Words(9, 99));
  CUDA_MEMCPY2D copy = {.srcXInBytes = 8,
                        .srcY = 1,
                        .srcMemoryType = CU_MEMORYTYPE_HOST,
                        .srcHost = host.data(),
                        .srcPitch = 16,
                        .dstXInBytes = 4,
                        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                        .dstDevice = device,
                        .dstPitch = 12,
                        .WidthInBytes = 8,
                        .Height = 2};
  ok(cu().Memcpy2DAsync(&copy, nullptr));
  EXPECT_EQ(download(device, 9), (Words{99, 6, 7, 99, 10, 11, 99, 99, 99}));
  ok(cu().MemsetD2D8Async(device + 12, 12, 0, 4, 2, nullptr));
  EXPECT_EQ(download(device, 9), (Words{99, 6, 7, 0, 10, 11, 0, 99, 99}));
  copy.WidthInBytes = 16;
  EXPECT_EQ(cu().Memcpy2DAsync(&copy, nullptr), CUDA_ERROR_INVALID_VALUE);
}

TEST(Copies, OfBoxesFollowBothPitches) {
  unsigned* host = allocatePinned(4);
  const CUDA_MEMCPY3D copy = {.srcXInBytes = 4,
                              .srcY = 1,
                              .srcZ = 1,
                              .srcMemoryType = CU_MEMORYTYPE_DEVICE,
                              .srcDevice = upload(sequence(27)),
                              .srcPitch = 12,
                              .srcHeight = 3,
                              .dstMemoryType = CU_MEMORYTYPE_HOST,
                              .dstHost = host,
                              .dstPitch = 4,
                              .dstHeight = 2,
                              .WidthInBytes = 4,
                              .Height = 2,
                              .Depth = 2};
  ok(cu().Memcpy3DAsync(&copy, nullptr));
  ok(cu().StreamSynchronize(nullptr));
  EXPECT_EQ(Words(host, host + 4), (Words{13, 16, 22, 25}));
}

}  // namespace
}  // namespace adsm::test
