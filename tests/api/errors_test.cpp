// Each failure gives a code, and a message that names the cause.
#include <csignal>
#include <vector>

#include "tests/api/kernels.hpp"
#include "tests/api/support.hpp"

namespace adsm::test {
namespace {

const Settings twoDevices{{"DEVICES", "virtual:2"}, {"SPLIT", "always"}};

void expectError(adsmError_t actual, adsmError_t expected, const char* cause) {
  const std::string message = adsmGetErrorString(actual);
  EXPECT_EQ(actual, expected) << message;
  EXPECT_NE(message.find(cause), std::string::npos) << "\"" << message << "\" lacks \"" << cause << "\"";
}

void expectStillWorking() {
  int* values = allocateRamp(1000);
  EXPECT_OK(increment(values, 1000));
  EXPECT_EQ(countOffRamp(values, 1000, 1, 1), 0);
}

adsmError_t launchShaped(adsmDim3 grid, adsmDim3 block, std::size_t sharedBytes = 0) {
  int* values = allocate<int>(1);
  std::size_t count = 1;
  void* arguments[] = {&values, &count};
  return adsmLaunch(incrementKernel(), grid, block, arguments, sharedBytes, nullptr);
}

TEST(Errors, BadArgumentsAreNamed) {
  inProcess(twoDevices, [] {
    constexpr adsmDim3 one{1, 1, 1};
    int* values = allocate<int>(100);
    int onStack = 0;
    void* holed[] = {&values, nullptr};
    adsmModule_t module = nullptr;
    expectError(adsmAlloc(nullptr, 1), adsmErrorInvalidValue, "`ptr` is null");
    expectError(adsmFree(&onStack), adsmErrorInvalidValue, "did not allocate");
    expectError(adsmFree(values + 1), adsmErrorInvalidValue, "not at its start");
    expectError(adsmLaunch(nullptr, one, one, holed, 0, nullptr), adsmErrorInvalidValue, "`kernel` is null");
    expectError(adsmLaunch(&onStack, one, one, holed, 0, nullptr), adsmErrorInvalidKernel, "kernel");
    expectError(adsmLaunch(incrementKernel(), one, one, nullptr, 0, nullptr), adsmErrorInvalidValue,
                "args is null");
    expectError(adsmLaunch(incrementKernel(), one, one, holed, 0, nullptr), adsmErrorInvalidValue, "args[1]");
    expectError(increment(values, 1, reinterpret_cast<adsmStream_t>(&onStack)), adsmErrorInvalidHandle,
                "not a stream");
    expectError(adsmEventSync(reinterpret_cast<adsmEvent_t>(&onStack)), adsmErrorInvalidHandle,
                "not an event");
    expectError(adsmModuleLoad(&module, "/no/such.ptx"), adsmErrorInvalidModule, "/no/such.ptx");
    EXPECT_OK(adsmFree(values));
    expectError(adsmFree(values), adsmErrorInvalidValue, "freed already");
    EXPECT_OK(adsmFree(nullptr));
    expectStillWorking();
  });
}

TEST(Errors, ShapesPastTheLimitsAreNamed) {
  inProcess(twoDevices, [] {
    expectError(launchShaped({1, 65536, 1}, {1, 1, 1}), adsmErrorInvalidLaunch, "grid.y is 65536");
    expectError(launchShaped({1U << 31, 1, 1}, {1, 1, 1}), adsmErrorInvalidLaunch, "grid.x is 2147483648");
    expectError(launchShaped({1, 1, 0}, {1, 1, 1}), adsmErrorInvalidLaunch, "grid.z is 0");
    expectError(launchShaped({1, 1, 1}, {1, 1, 65}), adsmErrorInvalidLaunch, "block.z is 65");
    expectError(launchShaped({1, 1, 1}, {64, 32, 1}), adsmErrorInvalidLaunch, "2048 threads");
    expectError(launchShaped({2, 1, 1}, {1, 1, 1}, mebibyte), adsmErrorInvalidLaunch,
                "dynamic shared memory");
    expectStillWorking();
  });
}

TEST(Errors, AnAllocationLargerThanAllMemoryIsRefused) {
  inProcess(twoDevices, [] {
    void* memory = &memory;
    expectError(adsmAlloc(&memory, std::size_t{1} << 50), adsmErrorOutOfMemory, "1125899906842624 bytes");
    expectError(adsmAlloc(&memory, SIZE_MAX), adsmErrorOutOfMemory, "out of memory");
    EXPECT_EQ(memory, nullptr);
    expectStillWorking();
  });
}

TEST(Errors, AKernelThatCannotFitIsRefusedAndLosesNothing) {
  if (onRealGpus()) GTEST_SKIP() << "needs a small device";
  inProcess({{"DEVICES", "virtual:1"}, {"VIRTUAL_MEMORY", "8M"}}, [] {
    constexpr std::size_t count = 16 * mebibyte / sizeof(int), part = 1000;
    int* values = allocateRamp(count);
    EXPECT_OK(increment(values, part));
    // Its one thread block may write anywhere in the array.
    expectError(storeAt(values, allocate<long>(1)), adsmErrorOutOfMemory, "out of device memory");
    EXPECT_EQ(countOffRamp(values, part, 1, 1), 0);
    EXPECT_EQ(countOffRamp(values + part, count - part, 1, part), 0);
    expectStillWorking();
  });
}

TEST(Errors, AKernelWithNoPtxSaysHowToBuildIt) {
  const char* file = std::getenv("FATBIN_WITHOUT_PTX");
  if (file == nullptr || onRealGpus())
    GTEST_SKIP() << "needs FATBIN_WITHOUT_PTX, and GPUs that cannot run it";
  inProcess(twoDevices, [file] {
    adsmModule_t module = nullptr;
    const void* kernel = nullptr;
    int* values = allocate<int>(1);
    void* arguments[] = {&values};
    adsmError_t error = adsmModuleLoad(&module, file);
    if (error == adsmSuccess) error = adsmModuleGetKernel(&kernel, module, "nothing");
    if (error == adsmSuccess) error = adsmLaunch(kernel, {1, 1, 1}, {1, 1, 1}, arguments, 0, nullptr);
    expectError(error, adsmErrorNoPtx, "adsm nvcc");
    expectStillWorking();
  });
}

adsmError_t finish(adsmError_t launched) {
  return launched != adsmSuccess ? launched : adsmSync();
}

TEST(Errors, AKernelGivenOrdinaryHostMemoryNamesTheArgument) {
  if (onRealGpus()) GTEST_SKIP() << "some GPUs can reach all host memory";
  inProcess(twoDevices, [] {
    int* kept = allocateRamp(1000);
    std::vector<int> ordinary(1000);
    const adsmError_t error = finish(increment(ordinary.data(), ordinary.size()));
    expectError(error, adsmErrorIllegalAddress, "incrementEach");
    expectError(error, adsmErrorIllegalAddress, "argument 1");
    expectError(increment(kept, 1000), adsmErrorIllegalAddress, "incrementEach");
    EXPECT_EQ(countOffRamp(kept, 1000, 1, 0), 0);
  });
}

TEST(Errors, AnIndexThatLeavesItsAllocationIsCaught) {
  inProcess(twoDevices, [] {
    int *values = allocateRamp(1000), *neighbour = allocateRamp(1000);
    long* index = allocate<long>(1);
    *index = neighbour - values;
    expectError(finish(storeAt(values, index)), adsmErrorIllegalAddress, "outside the allocation");
    EXPECT_EQ(neighbour[0], 0);
  });
}

TEST(Errors, WithFootprintsOffAnIndexMayReachAnotherAllocation) {
  inProcess({{"DEVICES", "virtual:2"}, {"FOOTPRINTS", "off"}}, [] {
    int *values = allocateRamp(1000), *neighbour = allocateRamp(1000);
    long* index = allocate<long>(1);
    *index = neighbour - values;
    EXPECT_OK(storeAt(values, index));
    EXPECT_EQ(neighbour[0], 7);
  });
}

TEST(Errors, TouchingLostDataStopsTheProgram) {
  const auto touch = [] {
    configure(twoDevices);
    volatile int* values = allocate<int>(1000);
    long* index = allocate<long>(1);
    *index = 1L << 40;
    finish(storeAt(const_cast<int*>(values), index));
    std::exit(values[0]);
  };
  EXPECT_DEATH(touch(), "content is lost.*storeSeven");
}

TEST(Errors, ARealSegmentationFaultStillKills) {
  SKIP_UNDER_SANITIZERS();
  const auto touch = [](const std::function<int*(int*)>& address) {
    configure(twoDevices);
    int* values = allocateRamp(1024);
    finish(increment(values, 1024));
    *static_cast<volatile int*>(address(values)) = 1;
  };
  const testing::KilledBySignal killed(SIGSEGV);
  EXPECT_EXIT(touch([](int*) { return reinterpret_cast<int*>(64); }), killed, "");
  EXPECT_EXIT(touch([](int* values) { return values + 100 * mebibyte; }), killed, "");
  EXPECT_EXIT(touch([](int* values) { return adsmFree(values) == adsmSuccess ? values : allocate<int>(1); }),
              killed, "");
}

TEST(Errors, BadSettingsListTheValidOnes) {
  inProcess({}, [] {
    expectError(adsmConfigure("ADSM_PROTOCOL", "eager"), adsmErrorInvalidSetting, "rolling, lazy, batch");
    expectError(adsmConfigure("ADSM_DEVICES", "virtual:17"), adsmErrorInvalidSetting, "1 to 16");
    expectError(adsmConfigure("ADSM_BLOCK_SIZE", "3"), adsmErrorInvalidSetting, "4K");
    expectError(adsmConfigure("ADSM_PROTOCL", "lazy"), adsmErrorInvalidSetting, "ADSM_PROTOCOL");
    EXPECT_OK(adsmConfigure("ADSM_BLOCK_SIZE", " 256 kib\r"));
    EXPECT_OK(adsmConfigure("ADSM_SPLIT", "Always"));
    EXPECT_OK(adsmConfigure("ADSM_PROTOCOL", "/no/such.so"));
    expectError(adsmSync(), adsmErrorInvalidSetting, "/no/such.so");
  });
}

}  // namespace
}  // namespace adsm::test
