// Each rule of checking mode fires, and says which it is.
#include <sys/mman.h>

#include <csignal>
#include <set>
#include <thread>

#include "tests/vgpu/device/support.hpp"

namespace adsm::test {
namespace {

constexpr std::size_t piece = 2 << 20, pieceWords = piece / 4;

unsigned* registeredMemory() {
  unsigned* host = mapSharedMemory(piece);
  ok(cu().MemHostRegister(host, piece, CU_MEMHOSTREGISTER_PORTABLE));
  return host;
}

CUdeviceptr newChunk(int device = 0) {
  return mapChunk(reserve(chunkBytes()), device);
}

CHECKING_TEST(Memory, IsPoisonedWhenNew) {
  EXPECT_EQ(download(allocate(4), 1), Words{0xffffffff});
  EXPECT_EQ(download(newChunk() + chunkBytes() - 4, 1), Words{0xffffffff});
  unsigned* pinned = nullptr;
  ok(cu().MemHostAlloc(reinterpret_cast<void**>(&pinned), 4, 0));
  EXPECT_EQ(*pinned, 0xffffffff);
}

CHECKING_TEST(Order, HoldsACopyBackUntilItIsAwaited) {
  const CUdeviceptr word = allocate(4);
  unsigned* host = allocatePinned(1);
  ok(cu().MemcpyHtoDAsync(word, host, 4, nullptr));
  *host = 7;  // too early
  EXPECT_EQ(download(word, 1), Words{7});
}

// How often, in 40 tries, a read sees the write that was submitted before it.
int timesInOrder(const std::function<void(CUstream writer, CUstream reader)>& between,
                 const std::function<void(CUstream writer, CUstream reader)>& after) {
  CUstream writer = newStream(), reader = newStream();
  const CUdeviceptr word = upload({0});
  unsigned* seen = allocatePinned(1);
  int count = 0;
  for (unsigned char value = 1; value <= 40; ++value) {
    ok(cu().MemsetD8Async(word, value, 1, writer));
    between(writer, reader);
    ok(cu().MemcpyDtoHAsync(seen, word, 4, reader));
    after(writer, reader);
    ok(cu().CtxSynchronize());
    count += *seen == value ? 1 : 0;
  }
  return count;
}

void nothing(CUstream, CUstream) {}

CHECKING_TEST(Order, ExposesAMissingWaitHoweverTheCallerSynchronises) {
  EXPECT_LT(timesInOrder(nothing, nothing), 20);
  EXPECT_LT(timesInOrder(nothing, [](CUstream, CUstream reader) { ok(cu().StreamSynchronize(reader)); }), 5);
  EXPECT_LT(timesInOrder(nothing, [](CUstream writer, CUstream) { ok(cu().StreamSynchronize(writer)); }), 40);
}

CHECKING_TEST(Order, HonoursAWait) {
  CUevent event = newEvent();
  const auto wait = [&](CUstream writer, CUstream reader) {
    ok(cu().EventRecord(event, writer));
    ok(cu().StreamWaitEvent(reader, event, 0));
  };
  EXPECT_EQ(timesInOrder(wait, nothing), 40);
}

CHECKING_TEST(Order, DoesNotTieNonBlockingStreamsToTheLegacyOne) {
  const CUdeviceptr word = upload({0});
  ok(cu().MemsetD8Async(word, 1, 4, newStream()));
  EXPECT_EQ(download(word, 1), Words{0});
}

CHECKING_TEST(Order, YieldsToPollingButNotAtOnce) {
  ok(cu().MemsetD8Async(allocate(4), 1, 4, nullptr));
  EXPECT_EQ(cu().StreamQuery(nullptr), CUDA_ERROR_NOT_READY);
  while (cu().StreamQuery(nullptr) == CUDA_ERROR_NOT_READY) std::this_thread::yield();
  EXPECT_EQ(cu().StreamQuery(nullptr), CUDA_SUCCESS);
}

CHECKING_TEST(Order, RunsAKernelThatIsAwaitedOnlyThroughMemory) {
  volatile unsigned* flag = allocatePinned(1);
  ok(launch(kernel("store"), {}, flag, 5));
  while (*flag == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(*flag, 5U);
}

CHECKING_TEST(Order, RunsAnotherStreamThatASpinningKernelNeeds) {
  const CUdeviceptr flag = upload({0});
  CUstream spinning = newStream();
  ok(launch(kernel("awaitFlag"), {.stream = spinning}, flag));
  ok(cu().MemsetD8Async(flag, 1, 4, newStream()));
  EXPECT_EQ(cu().StreamSynchronize(spinning), CUDA_SUCCESS);
}

CHECKING_TEST(PendingWork, ForbidsUnmappingForGood) {
  const CUdeviceptr chunk = newChunk();
  ok(cu().MemsetD8Async(chunk, 0, 4, nullptr));
  expectFailure(cu().MemUnmap(chunk, chunkBytes()), CUDA_ERROR_ILLEGAL_ADDRESS,
                "unmapped under pending work");
  expectFailure(cu().CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "unmapped under pending work");
}

CHECKING_TEST(PendingWork, ForbidsFreeing) {
  const CUdeviceptr word = allocate(4);
  ok(cu().MemsetD8Async(word, 0, 4, nullptr));
  expectFailure(cu().MemFree(word), CUDA_ERROR_ILLEGAL_ADDRESS, "freed under pending work");
}

CHECKING_TEST(PendingWork, ForbidsUnregistering) {
  unsigned* host = registeredMemory();
  ok(cu().MemcpyHtoDAsync(allocate(4), host, 4, nullptr));
  expectFailure(cu().MemHostUnregister(host), CUDA_ERROR_ILLEGAL_ADDRESS, "unregistered under pending work");
}

CHECKING_TEST(PendingWork, OfAKernelFindsItsMemoryUnmapped) {
  const CUdeviceptr chunk = newChunk();
  ok(launch(kernel("store"), {}, chunk, 1));
  ok(cu().MemUnmap(chunk, chunkBytes()));
  expectFailure(cu().CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "not mapped");
}

CHECKING_TEST(PendingWork, OfAKernelRejectsMemoryThatWasMappedAgain) {
  const CUdeviceptr chunk = newChunk();
  ok(launch(kernel("store"), {}, chunk, 1));
  ok(cu().MemUnmap(chunk, chunkBytes()));
  mapChunk(chunk, 0);
  expectFailure(cu().CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "mapped only after the launch");
}

CHECKING_TEST(Registrations, MayNeitherOverlapNorShareACopy) {
  unsigned* host = mapSharedMemory(3 * piece);
  const CUdeviceptr device = allocate(8);
  ok(cu().MemHostRegister(host + pieceWords, piece, 0));
  expectFailure(cu().MemHostRegister(host + 1024, piece, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
                "overlap");
  expectFailure(cu().MemcpyDtoHAsync(host + pieceWords - 1, device, 8, nullptr), CUDA_ERROR_INVALID_VALUE,
                "partly outside");
  ok(cu().MemHostRegister(host + 2 * pieceWords, piece, 0));
  expectFailure(cu().MemcpyHtoDAsync(device, host + 2 * pieceWords - 1, 8, nullptr), CUDA_ERROR_INVALID_VALUE,
                "partly outside");
}

CHECKING_TEST(ProtectedPages, AreRefused) {
  unsigned* host = mapSharedMemory(piece);
  const CUdeviceptr device = allocate(4);
  ASSERT_EQ(mprotect(host, piece, PROT_READ), 0);
  expectFailure(cu().MemHostRegister(host, piece, 0), CUDA_ERROR_INVALID_VALUE, "protected");
  expectFailure(cu().MemcpyDtoHAsync(host, device, 4, nullptr), CUDA_ERROR_INVALID_VALUE, "protected");
  ok(cu().MemcpyHtoDAsync(device, host, 4, nullptr));
  ASSERT_EQ(mprotect(host, piece, PROT_NONE), 0);
  expectFailure(cu().MemcpyHtoDAsync(device, host, 4, nullptr), CUDA_ERROR_INVALID_VALUE, "protected");
  void* arguments[] = {host};
  expectFailure(cu().LaunchKernel(kernel("assertZero"), 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr),
                CUDA_ERROR_INVALID_VALUE, "protected");
}

void punchAndTouchAgain(unsigned* page) {
  ASSERT_EQ(madvise(page, 64 << 10, MADV_REMOVE), 0);
  *page = 1;
}

CHECKING_TEST(PinnedPages, WithAHoleFailACopy) {
  unsigned* host = registeredMemory();
  punchAndTouchAgain(host);
  ok(cu().MemcpyHtoDAsync(allocate(4), host, 4, nullptr));
  expectFailure(cu().CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "pinned pages were replaced");
}

CHECKING_TEST(PinnedPages, WithAHoleFailAKernel) {
  unsigned* host = registeredMemory();
  punchAndTouchAgain(host);
  ok(launch(kernel("store"), {}, devicePointerOf(host), 1));
  expectFailure(cu().CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "pinned pages were replaced");
}

CHECKING_TEST(PinnedPages, WithAHoleFailTheirUnregistration) {
  unsigned* host = registeredMemory();
  punchAndTouchAgain(host + pieceWords / 2);
  expectFailure(cu().MemHostUnregister(host), CUDA_ERROR_ILLEGAL_ADDRESS, "pinned pages were replaced");
}

CHECKING_TEST(PinnedPages, ThatWereRemappedFailACopy) {
  unsigned* host = registeredMemory();
  ASSERT_EQ(mmap(host, piece, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0), host);
  ok(cu().MemcpyDtoHAsync(host, upload({1}), 4, nullptr));
  expectFailure(cu().CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "pinned pages were replaced");
}

CHECKING_TEST(PinnedPages, MayBeGatheredIntoAHugePage) {
  unsigned* host = registeredMemory();
  constexpr int collapse = 25;
  madvise(host, piece, collapse);  // where Linux cannot, nothing changes
  *host = 9;
  const CUdeviceptr word = allocate(4);
  ok(cu().MemcpyHtoDAsync(word, host, 4, nullptr));
  EXPECT_EQ(download(word, 1), Words{9});
  EXPECT_EQ(cu().MemHostUnregister(host), CUDA_SUCCESS);
}

CHECKING_TEST(Grants, AreNeededForAPeersMemory) {
  ok(launch(kernel("store"), {}, newChunk(1), 1));
  expectFailure(cu().CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "no such peer grant");
}

CHECKING_TEST(Grants, ToReadAllowNoWrite) {
  const CUdeviceptr there = newChunk(1);
  ok(grant(there, chunkBytes(), 0, CU_MEM_ACCESS_FLAGS_PROT_READ));
  ok(launch(kernel("add"), {}, allocate(4), there, 1));
  ok(cu().CtxSynchronize());
  EXPECT_EQ(cu().remoteBytes(), 4U);
  ok(launch(kernel("store"), {}, there, 1));
  expectFailure(cu().CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "no such peer grant");
}

CHECKING_TEST(Grants, AllowNoAtomicOnAPeer) {
  const CUdeviceptr there = newChunk(1);
  ok(grant(there, chunkBytes(), 0));
  ok(launch(kernel("increment"), {}, there));
  expectFailure(cu().CtxSynchronize(), CUDA_ERROR_INVALID_ADDRESS_SPACE, "atomic on a peer's memory");
}

CHECKING_TEST(Grants, EndWithTheLastByteOfAnAllocation) {
  ok(launch(kernel("store"), {}, allocate(8) + 8, 1));
  expectFailure(cu().CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "store");
}

CHECKING_TEST(Contexts, MustMatchAndBeCurrent) {
  CUevent event = newEvent();
  CUstream stream = newStream();
  CUfunction function = kernel("store");
  const CUdeviceptr word = allocate(4);
  ok(cu().CtxSetCurrent(contextOf(1)));
  expectFailure(cu().EventRecord(event, newStream()), CUDA_ERROR_INVALID_HANDLE, "different contexts");
  expectFailure(launch(function, {.stream = stream}, word, 1), CUDA_ERROR_INVALID_HANDLE, "another context");
  ok(cu().CtxSetCurrent(nullptr));
  expectFailure(cu().MemsetD8Async(word, 0, 4, stream), CUDA_ERROR_INVALID_CONTEXT, "no current context");
}

CHECKING_TEST(Calls, CannotBeReenteredFromAFault) {
  static unsigned* page = mapSharedMemory(piece);
  static CUresult inner = CUDA_SUCCESS;
  cu();
  ASSERT_EQ(mprotect(page, piece, PROT_NONE), 0);
  struct sigaction action = {};
  action.sa_handler = [](int) {
    inner = cu().CtxSynchronize();
    mprotect(page, piece, PROT_READ | PROT_WRITE);
  };
  ASSERT_EQ(sigaction(SIGSEGV, &action, nullptr), 0);
  ok(cu().DeviceGetCount(reinterpret_cast<int*>(page)));
  expectFailure(inner, CUDA_ERROR_NOT_PERMITTED, "re-entered");
}

CHECKING_TEST(Accesses, AreRecordedOnRequest) {
  using Seen = std::multiset<std::tuple<CUdeviceptr, unsigned, unsigned, unsigned, unsigned>>;
  const CUdeviceptr from = upload({1, 2}), to = allocate(8);
  const auto record = cu().library().find<adsmVirtualRecordFunction>("adsmVirtualRecord");
  Seen seen;
  record(
      [](const adsmVirtualAccess* access, void* user) {
        static_cast<Seen*>(user)->emplace(access->address, access->size, access->reads, access->writes,
                                          access->threadBlock[0]);
      },
      &seen);
  ok(launch(kernel("add"), {2, 1}, to, from, 1));
  ok(launch(kernel("increment"), {}, to));
  ok(cu().CtxSynchronize());
  record(nullptr, nullptr);
  ok(launch(kernel("increment"), {}, to));
  ok(cu().CtxSynchronize());
  EXPECT_EQ(seen, (Seen{{from, 4, 1, 0, 0},
                        {from + 4, 4, 1, 0, 1},
                        {to, 4, 0, 1, 0},
                        {to + 4, 4, 0, 1, 1},
                        {to, 4, 1, 1, 0}}));
}

}  // namespace
}  // namespace adsm::test
