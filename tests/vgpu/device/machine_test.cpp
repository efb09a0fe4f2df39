// What the virtual GPUs promise beyond cuda.h.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "tests/vgpu/device/support.hpp"

namespace adsm::test {
namespace {

constexpr std::size_t window = std::size_t{1} << 40;

std::size_t freeBytes() {
  std::size_t free = 0, total = 0;
  ok(cu().MemGetInfo(&free, &total));
  return free;
}

std::ptrdiff_t mappingCount() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

std::ptrdiff_t descriptorCount() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

std::string kernelText(const std::string& target, const std::string& body) {
  return ".version 8.0\n.target " + target + "\n.address_size 64\n.visible .entry sample() {\n" + body +
         "\nret;\n}";
}

PLAIN_TEST(Machine, HasAWindowOnEachOfSixteenDevices) {
  target().machine.devices = 16;
  ASSERT_EQ(deviceCount(), 16);
  for (unsigned device = 0; device < 16; ++device) {
    const OnDevice current(static_cast<int>(device));
    const CUdeviceptr last = mapChunk(reserve(window) + window - chunkBytes(), static_cast<int>(device));
    ok(launch(kernel("store"), {}, last, device));
    EXPECT_EQ(download(last, 1), Words{device});
  }
}

PLAIN_TEST(Machine, OfSeventeenDevicesIsRefused) {
  target().machine.devices = 17;
  EXPECT_THROW(cu(), Error);
}

PLAIN_TEST(Machine, WithoutPeerAccessRefusesGrants) {
  target().machine.peerAccess = 0;
  EXPECT_FALSE(havePeers());
  expectFailure(grant(mapChunk(reserve(chunkBytes()), 1), chunkBytes(), 0), CUDA_ERROR_INVALID_DEVICE,
                "no peer access");
}

PLAIN_TEST(Memory, IsCountedForEachDeviceUntilItsLastUse) {
  target().machine.memoryBytes = 4 << 20;
  const CUdeviceptr mapped = mapChunk(reserve(chunkBytes()), 0), allocated = allocate(2 << 20);
  CUdeviceptr more = 0;
  expectFailure(cu().MemAlloc(&more, 1), CUDA_ERROR_OUT_OF_MEMORY,
                "virtual GPU 0 has 0 of 4194304 bytes free");
  createChunk(1);
  ok(cu().MemsetD8Async(mapped, 0, 2 << 20, nullptr));
  ok(cu().MemUnmap(mapped, chunkBytes()));
  EXPECT_EQ(freeBytes(), 2U << 20);
  ok(cu().MemFree(allocated));
  EXPECT_EQ(freeBytes(), 4U << 20);
}

PLAIN_TEST(Memory, InManyHandlesTakesFewDescriptorsAndMappings) {
  target().machine.memoryBytes = window;
  const CUdeviceptr bases[] = {reserve(window), reserve(window)};
  const std::ptrdiff_t descriptors = descriptorCount(), mappings = mappingCount();
  for (int chunk = 0; chunk < 64; ++chunk) mapChunk(bases[chunk % 2] + chunk / 2 * chunkBytes(), chunk % 2);
  for (int handle = 0; handle < 30000; ++handle) createChunk(0);
  EXPECT_LE(descriptorCount(), descriptors + 2);
  EXPECT_LE(mappingCount(), mappings + 32);
}

#ifndef __SANITIZE_ADDRESS__  // whose shadow alone is past any limit
PLAIN_TEST(Memory, UnderAnAddressLimitRunsOutCleanly) {
  cu();
  const rlimit limit = {window / 64, window / 64};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
  CUdeviceptr address = 0;
  expectFailure(cu().MemAddressReserve(&address, window, 0, 0, 0), CUDA_ERROR_OUT_OF_MEMORY, "ulimit -v");
  EXPECT_EQ(download(upload({3}), 1), Words{3});
}

#endif

PLAIN_TEST(Memory, OfADeviceIsOutOfTheCpusReach) {
  const auto* pointer = reinterpret_cast<const void*>(upload({1}));
  int ends[2] = {};
  ASSERT_EQ(pipe(ends), 0);
  EXPECT_EQ(::write(ends[1], pointer, 4), -1);
  EXPECT_EQ(errno, EFAULT);
}

PLAIN_TEST(Memory, OnTheHostsStackIsOutOfAKernelsReach) {
  unsigned onStack = 0;
  ok(launch(kernel("store"), {}, &onStack, 1));
  expectFailure(cu().CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "store");
  EXPECT_EQ(onStack, 0U);
  const OnDevice other(1);
  EXPECT_EQ(download(upload({3}), 1), Words{3});
}

PLAIN_TEST(Memory, OfAPeerInAWindowIsCountedAsRemote) {
  const CUdeviceptr here = mapChunk(reserve(2 * chunkBytes()), 0), there = mapChunk(here + chunkBytes(), 1);
  ok(grant(there, chunkBytes(), 0));
  ok(launch(kernel("add"), {2, 32}, there, here, 1));
  ok(launch(kernel("add"), {1, 10}, there, there, 1));
  ok(cu().CtxSynchronize());
  EXPECT_EQ(cu().remoteBytes(), (64 + 2 * 10) * 4U);
}

PLAIN_TEST(Memory, OfAPeerThatAnArgumentPointsToIsCountedAsRemote) {
  const CUdeviceptr there = mapChunk(reserve(chunkBytes()), 1);
  ok(grant(there, chunkBytes(), 0));
  ok(launch(kernel("add"), {1, 10}, there, upload(sequence(10)), 1));
  ok(cu().CtxSynchronize());
  EXPECT_EQ(cu().remoteBytes(), 10 * 4U);
}

PLAIN_TEST(Streams, ProgressWhileKernelsSpinInOthers) {
  const CUdeviceptr words = upload(sequence(32));
  const Gate first(newStream()), second(newStream()), third(newStream());
  ok(launch(kernel("add"), {1, 32}, words, words, 1));
  EXPECT_EQ(download(words, 32), sequence(32, 1));
}

PLAIN_TEST(Process, MayExitWithWorkInFlight) {
  const CUdeviceptr never = upload({0}), words = allocate(4 << 20);
  ok(launch(kernel("awaitFlag"), {.stream = newStream()}, never));
  for (int round = 0; round < 2000; ++round) ok(launch(kernel("add"), {4096, 256}, words, words, 1));
  EXPECT_EQ(cu().StreamQuery(nullptr), CUDA_ERROR_NOT_READY);
}

PLAIN_TEST(Process, ThatForksKeepsItsDevicesToItself) {
  const CUdeviceptr word = upload({3});
  const pid_t child = fork();
  if (child == 0) {
    const bool refused = cu().Init(0) == CUDA_ERROR_NOT_INITIALIZED &&
                         cu().MemsetD8Async(word, 0, 4, nullptr) == CUDA_ERROR_NOT_INITIALIZED;
    _exit(refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(download(word, 1), Words{3});
}

PLAIN_TEST(Modules, AreCompiledOnlyAtALaunch) {
  CUfunction function = kernelIn(load(kernelText("sm_75", "frobnicate.b32;").c_str()), "sample");
  int threads = 0;
  EXPECT_EQ(cu().FuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function), CUDA_SUCCESS);
  expectFailure(launch(function, {}), CUDA_ERROR_INVALID_PTX, "frobnicate");
  EXPECT_EQ(cu().CtxSynchronize(), CUDA_SUCCESS);
  CUdevice device = 0;
  EXPECT_EQ(cu().DeviceGet(&device, 2), CUDA_ERROR_INVALID_DEVICE);
  EXPECT_EQ(lastFailure(), "");
}

PLAIN_TEST(Modules, ForNewerTargetsRun) {
  for (const char* architecture : {"sm_86", "sm_90a", "sm_100f", "sm_120"}) {
    EXPECT_EQ(launch(kernelIn(load(kernelText(architecture, "").c_str()), "sample"), {}), CUDA_SUCCESS);
  }
  EXPECT_EQ(cu().CtxSynchronize(), CUDA_SUCCESS);
}

PLAIN_TEST(Handles, ThatAreStaleOrOfAnotherKindAreRefused) {
  CUstream stream = newStream();
  expectFailure(cu().EventQuery(reinterpret_cast<CUevent>(stream)), CUDA_ERROR_INVALID_HANDLE,
                "no such event");
  ok(cu().StreamDestroy(stream));
  expectFailure(cu().StreamQuery(stream), CUDA_ERROR_INVALID_HANDLE, "no such stream");
  CUmodule module = load(kernelsFatBinary);
  CUfunction function = kernelIn(module, "trapNow");
  ok(cu().ModuleUnload(module));
  expectFailure(launch(function, {}), CUDA_ERROR_INVALID_HANDLE, "no such function");
}

PLAIN_TEST(Handles, OfTexturesAreCheckedByKernels) {
  const CUdeviceptr notATexture = upload(Words(64));
  ok(launch(kernel("sample2d"), {}, notATexture, notATexture, notATexture));
  expectFailure(cu().CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "texture");
}

}  // namespace
}  // namespace adsm::test
