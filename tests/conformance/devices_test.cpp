#include <cstring>
#include <thread>

#include "tests/conformance/support.hpp"

namespace adsm::test {
namespace {

TEST(Devices, OfferWhatTheRuntimeNeeds) {
  ASSERT_GE(deviceCount(), 1);
  for (int device = 0; device < deviceCount(); ++device) {
    EXPECT_EQ(attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device), 1);
    EXPECT_EQ(attribute(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, device), 1);
    EXPECT_EQ(attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE, device), 32);
    EXPECT_EQ(attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device), 1024);
    EXPECT_EQ(attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, device), 0x7fffffff);
    EXPECT_EQ(attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, device), 65535);
    EXPECT_EQ(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, device), 48 * 1024);
    EXPECT_GE(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device), 7);
  }
}

TEST(Devices, HaveNamesAndDistinctIdentities) {
  char name[256] = "", bus[32] = "";
  ok(cu().DeviceGetName(name, sizeof name, 0));
  ok(cu().DeviceGetPCIBusId(bus, sizeof bus, 0));
  EXPECT_STRNE(name, "");
  EXPECT_EQ(std::stoi(std::strchr(bus, ':') + 1, nullptr, 16), attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID));
  CUuuid first{}, last{};
  ok(cu().DeviceGetUuid(&first, 0));
  ok(cu().DeviceGetUuid(&last, deviceCount() - 1));
  EXPECT_EQ(std::memcmp(&first, &last, sizeof first) == 0, deviceCount() == 1);
}

TEST(Devices, PastTheCountDoNotExist) {
  CUdevice device = 0;
  EXPECT_EQ(cu().DeviceGet(&device, deviceCount()), CUDA_ERROR_INVALID_DEVICE);
  EXPECT_EQ(cu().DeviceGet(&device, -1), CUDA_ERROR_INVALID_DEVICE);
}

TEST(Errors, HaveNamesAndMeanings) {
  const char* text = nullptr;
  ok(cu().GetErrorName(CUDA_ERROR_ILLEGAL_ADDRESS, &text));
  EXPECT_STREQ(text, "CUDA_ERROR_ILLEGAL_ADDRESS");
  ok(cu().GetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text));
  EXPECT_STREQ(text, "out of memory");
  EXPECT_EQ(cu().GetErrorString(static_cast<CUresult>(998), &text), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(text, nullptr);
}

TEST(EntryPoints, ThatAreUnknownAreNullAndNoError) {
  const auto lookUp = cu().library().find<PFN_cuGetProcAddress_v12000>("cuGetProcAddress_v2");
  void* function = &function;
  CUdriverProcAddressQueryResult status{};
  EXPECT_EQ(lookUp("cuNoSuchCall", &function, 13000, 0, &status), CUDA_SUCCESS);
  EXPECT_EQ(function, nullptr);
  EXPECT_EQ(status, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  int version = 0;
  ok(cu().DriverGetVersion(&version));
  EXPECT_EQ(lookUp("cuInit", &function, version + 1000, 0, &status), CUDA_ERROR_INVALID_VALUE);
}

TEST(Contexts, AreCurrentPerThreadAndOnlyOnceSet) {
  std::thread([] {
    CUcontext primary = contextOf(0), current = primary;
    EXPECT_EQ(cu().CtxGetCurrent(&current), CUDA_SUCCESS);
    EXPECT_EQ(current, nullptr);
    CUdeviceptr address = 0;
    EXPECT_EQ(cu().MemAlloc(&address, 4), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_EQ(cu().CtxSetCurrent(primary), CUDA_SUCCESS);
    EXPECT_EQ(cu().CtxGetCurrent(&current), CUDA_SUCCESS);
    EXPECT_EQ(current, primary);
    EXPECT_EQ(cu().MemAlloc(&address, 4), CUDA_SUCCESS);
  }).join();
}

TEST(Contexts, KeepTheirLimits) {
  ok(cu().CtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
  std::size_t bytes = 0;
  ok(cu().CtxGetLimit(&bytes, CU_LIMIT_STACK_SIZE));
  EXPECT_GE(bytes, 4096U);
  int least = -1, greatest = 1;
  ok(cu().CtxGetStreamPriorityRange(&least, &greatest));
  EXPECT_LE(greatest, least);
}

// The error of a failed kernel comes from a later call, and then from every call that needs the context.
template <typename... Arguments>
void expectSticky(CUresult error, const char* name, Arguments... arguments) {
  CUstream stream = newStream();
  CUfunction harmless = kernel("assertZero");
  ok(launch(kernel(name), {}, arguments...));
  EXPECT_EQ(cu().CtxSynchronize(), error);
  EXPECT_EQ(cu().CtxSynchronize(), error);
  EXPECT_EQ(cu().StreamSynchronize(stream), error);
  EXPECT_EQ(launch(harmless, {}, 0), error);
  CUdeviceptr address = 0;
  EXPECT_EQ(cu().MemAlloc(&address, 4), error);
}

TEST(StickyErrors, FollowANullPointer) {
  inFreshProcess([] { expectSticky(CUDA_ERROR_ILLEGAL_ADDRESS, "store", CUdeviceptr{0}, 1); });
}

TEST(StickyErrors, FollowAnAccessToReservedAddresses) {
  inFreshProcess([] { expectSticky(CUDA_ERROR_ILLEGAL_ADDRESS, "store", reserve(chunkBytes()), 1); });
}

TEST(StickyErrors, FollowAnAccessToUnmappedMemory) {
  inFreshProcess([] {
    const CUdeviceptr address = mapChunk(reserve(chunkBytes()), 0);
    ok(cu().MemUnmap(address, chunkBytes()));
    expectSticky(CUDA_ERROR_ILLEGAL_ADDRESS, "store", address, 1);
  });
}

TEST(StickyErrors, FollowAnAccessToAMappingWithNoGrant) {
  inFreshProcess([] {
    const CUdeviceptr address = reserve(chunkBytes());
    ok(cu().MemMap(address, chunkBytes(), 0, createChunk(0), 0));
    expectSticky(CUDA_ERROR_ILLEGAL_ADDRESS, "store", address, 1);
  });
}

TEST(StickyErrors, FollowAnAccessToOrdinaryHostMemory) {
  if (attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0)
    GTEST_SKIP() << "this GPU reaches all host memory";
  inFreshProcess([] {
    Words host = {5};
    expectSticky(CUDA_ERROR_ILLEGAL_ADDRESS, "store", host.data(), 1);
    EXPECT_EQ(host, Words{5});
  });
}

TEST(StickyErrors, FollowAFailedAssertion) {
  inFreshProcess([] { expectSticky(CUDA_ERROR_ASSERT, "assertZero", 1); });
}

TEST(StickyErrors, FollowATrap) {
  inFreshProcess([] {
    ok(launch(kernel("trapNow"), {}));
    const CUresult error = cu().CtxSynchronize();  // which one is not documented
    EXPECT_TRUE(cu().errorFor(error, "").sticky()) << error;
    EXPECT_EQ(cu().CtxSynchronize(), error);
  });
}

}  // namespace
}  // namespace adsm::test
