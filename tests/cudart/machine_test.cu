// What depends on the process: its driver, its launcher and the foreign code in it. Each case has a new one.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include "tests/cudart/support.cuh"

namespace {

using Triple = int (*)(int* values, int blocks, int threads, cudaStream_t stream);

void* load(const std::string& name) {
  void* library = dlopen(
      (std::filesystem::read_symlink("/proc/self/exe").remove_filename().string() + name).c_str(), RTLD_NOW);
  EXPECT_NE(library, nullptr) << dlerror();
  return library;
}

void useMockDriver(const char* devices) {
  load("libcuda.so.1");
  setenv("ADSM_DEVICES", devices, 1);
  setenv("ADSM_SPLIT", "always", 1);
}

Triple loadTriple(const std::string& library) {
  return reinterpret_cast<Triple>(dlsym(load(library), "triple"));
}

void runOnDeviceMemory(const std::string& library) {
  useMockDriver("cuda:0,1");
  const Triple triple = loadTriple(library);
  const Stream blocking, free(cudaStreamNonBlocking);
  for (cudaStream_t stream :
       std::initializer_list<cudaStream_t>{nullptr, cudaStreamPerThread, blocking, free}) {
    const Ramp values, copy;
    multiplyAdd<<<blocks, threads, 0, stream>>>(values, 1, 1);
    EXPECT_EQ(triple(values, blocks, threads, stream), 0);
    multiplyAdd<<<blocks, threads, 0, stream>>>(values, 1, 2);
    EXPECT_EQ(triple(values, blocks, threads, stream), 0);

    const Stream reader(cudaStreamNonBlocking);
    const Event done(cudaEventDisableTiming);
    EXPECT_CUDA(cudaEventRecord(done, stream));
    EXPECT_CUDA(cudaStreamWaitEvent(reader, done));
    EXPECT_CUDA(cudaMemcpyAsync(copy, values, bytes, cudaMemcpyDefault, reader));
    EXPECT_CUDA(cudaStreamSynchronize(reader));
    EXPECT_EQ(download(copy), ramp(9, 15));

    EXPECT_EQ(triple(values, blocks, threads, stream), 0);
    EXPECT_CUDA(cudaStreamSynchronize(stream));
    EXPECT_EQ(download(values), ramp(27, 45));
  }
}

void runInScope(const std::string& library) {
  useMockDriver("cuda:0,1");
  const Triple triple = loadTriple(library);
  const Stream stream(cudaStreamNonBlocking);
  const Ramp values(cudaMemoryTypeManaged);
  for (int round = 0; round < 2; ++round) {
    multiplyAdd<<<blocks, threads, 0, stream>>>(values, 1, 1);
    void* onDevice = nullptr;
    EXPECT_EQ(adsmDeviceAccessBegin(&onDevice, values, bytes, adsmAccessReadWrite, stream), adsmSuccess);
    EXPECT_EQ(triple(static_cast<int*>(onDevice), blocks, threads, stream), 0);
    EXPECT_EQ(adsmDeviceAccessEnd(values), adsmSuccess);
  }
  EXPECT_EQ(Values(values + 0, values + count), ramp(9, 12));
  EXPECT_EQ(currentStats().splitLaunches, 2);
}

class ForeignCode : public testing::TestWithParam<std::string> {};

TEST_P(ForeignCode, IsOrderedWithKernelsOnDeviceMemoryInEveryKindOfStream) {
  EXPECT_IN_NEW_PROCESS(runOnDeviceMemory(GetParam()), "^$");
}

TEST_P(ForeignCode, UsesSharedMemoryInAScope) {
  EXPECT_IN_NEW_PROCESS(runInScope(GetParam()), "^$");
}

void runWithoutScope(const std::string& library) {
  useMockDriver("cuda:0");
  const Triple triple = loadTriple(library);
  int* values = nullptr;
  EXPECT_CUDA(cudaMallocManaged(&values, bytes));
  EXPECT_TRUE(triple(values, blocks, threads, nullptr) != 0 || cudaDeviceSynchronize() != cudaSuccess);
}

TEST_P(ForeignCode, FailsOnSharedMemoryOutsideAScopeAndIsToldOfIt) {
  EXPECT_IN_NEW_PROCESS(runWithoutScope(GetParam()),
                        "cannot follow a pointer to shared.*adsmDeviceAccessBegin");
}

INSTANTIATE_TEST_SUITE_P(, ForeignCode,
                         testing::Values("libcublas-mock.so", "libdriver-user.so", "libno-ptx.so"));

void loadLate() {
  useMockDriver("cuda:0");
  int* values = nullptr;
  EXPECT_CUDA(cudaMalloc(&values, bytes));
  loadTriple("libcublas-mock.so")(values, blocks, threads, nullptr);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

TEST(ClosedLibrary, FailsOnMemoryFromBeforeItWasLoadedAndSaysSo) {
  EXPECT_IN_NEW_PROCESS(loadLate(), "libcublas-mock.so.*load it first");
}

void loadLateAndWaitForStream() {
  useMockDriver("cuda:0");
  const Stream stream;
  int* mapped = nullptr;
  EXPECT_CUDA(cudaHostAlloc(&mapped, bytes, cudaHostAllocMapped));
  std::iota(mapped, mapped + count, 0);
  loadTriple("libcublas-mock.so")(mapped, blocks, threads, stream);
  EXPECT_CUDA(cudaStreamSynchronize(stream));
  EXPECT_EQ(Values(mapped, mapped + count), ramp(3));
}

TEST(ClosedLibrary, IsWaitedForEvenIfItWasLoadedLate) {
  EXPECT_IN_NEW_PROCESS(loadLateAndWaitForStream(), "^$");
}

void allocateOnFullDevice() {
  useMockDriver("cuda:0");
  load("libcublas-mock.so");
  const Ramp shared(cudaMemoryTypeManaged);
  multiplyAdd<<<blocks, threads>>>(shared, 2, 1);
  std::size_t free = 0, total = 0;
  EXPECT_CUDA(cudaMemGetInfo(&free, &total));
  void* device = nullptr;
  EXPECT_CUDA(cudaMalloc(&device, free + 1));
  EXPECT_EQ(Values(shared + 0, shared + count), ramp(2, 1));
}

TEST(ClosedLibrary, GetsDeviceMemoryThatSharedMemoryWasUsing) {
  EXPECT_IN_NEW_PROCESS(allocateOnFullDevice(), "^$");
}

void captureWithLibrary() {
  useMockDriver("cuda:0");
  load("libcublas-mock.so");
  EXPECT_EQ(cudaStreamBeginCapture(Stream(), cudaStreamCaptureModeGlobal), cudaErrorNotSupported);
}

TEST(ClosedLibrary, MakesCaptureFailRatherThanMissItsWork) {
  EXPECT_IN_NEW_PROCESS(captureWithLibrary(), "stream capture.*libcublas-mock.so");
}

void runWithoutPtx() {
  const Triple triple = loadTriple("libno-ptx.so");
  EXPECT_EQ(triple(Ramp(), blocks, threads, nullptr), cudaErrorNoKernelImageForDevice);
}

TEST(VirtualGpus, NameAKernelThatHasNoPtx) {
  EXPECT_IN_NEW_PROCESS(runWithoutPtx(), "tripleKernel.*no PTX.*adsm nvcc");
}

void expectGpus(std::initializer_list<std::pair<const char*, const char*>> variables,
                const Values& expected) {
  useMockDriver("auto");
  for (const auto& [name, value] : variables) setenv(name, value, 1);
  Values ordinals;
  int devices = 0;
  EXPECT_EQ(adsmGetDeviceCount(&devices), adsmSuccess);
  for (adsmDeviceInfo info{}; static_cast<int>(ordinals.size()) < devices; ordinals.push_back(info.ordinal)) {
    EXPECT_EQ(adsmGetDeviceInfo(&info, ordinals.size()), adsmSuccess);
  }
  EXPECT_EQ(ordinals, expected);
}

#define EXPECT_GPUS(...) EXPECT_IN_NEW_PROCESS(expectGpus(__VA_ARGS__), "^$")

TEST(Gpus, OnlyTheVisibleOnesAreUsed) {
  EXPECT_GPUS({}, {0, 1, 2, 3, 4, 5});
  EXPECT_GPUS({{"CUDA_VISIBLE_DEVICES", "5,2,3"}}, {0, 1, 2});
  EXPECT_IN_NEW_PROCESS(expectGpus({{"CUDA_VISIBLE_DEVICES", ""}}, {0, 1}), "no GPU found.*virtual");
}

TEST(Gpus, AreSharedOutAmongTheRanksOfMpirun) {
  EXPECT_GPUS(
      {{"OMPI_COMM_WORLD_LOCAL_RANK", "1"}, {"OMPI_COMM_WORLD_LOCAL_SIZE", "2"}, {"SLURM_LOCALID", "0"}},
      {3, 4, 5});
  EXPECT_GPUS({{"MPI_LOCALRANKID", "7"}, {"MPI_LOCALNRANKS", "8"}}, {1});
  EXPECT_GPUS({{"MPI_LOCALRANKID", "1"}, {"MPI_LOCALNRANKS", "2"}, {"CUDA_VISIBLE_DEVICES", "4,5"}}, {1});
}

TEST(Gpus, AreSharedOutAmongTheTasksOfASlurmStepUnlessSlurmHasDoneSo) {
  EXPECT_GPUS({{"SLURM_LOCALID", "1"}, {"SLURM_STEP_TASKS_PER_NODE", "3(x2),2"}, {"SLURM_NODEID", "1"}},
              {2, 3});
  EXPECT_GPUS({{"SLURM_LOCALID", "1"}, {"SLURM_STEP_TASKS_PER_NODE", "3(x2),2"}, {"SLURM_NODEID", "2"}},
              {3, 4, 5});
  EXPECT_GPUS({{"SLURM_LOCALID", "0"}}, {0, 1, 2, 3, 4, 5});
  EXPECT_GPUS({{"SLURM_LOCALID", "1"},
               {"SLURM_STEP_TASKS_PER_NODE", "2"},
               {"SLURM_GPUS_PER_TASK", "2"},
               {"CUDA_VISIBLE_DEVICES", "2,3"}},
              {0, 1});
}

// It also ends when `release` is set, which is in mapped host memory.
__global__ void waitForHost(const volatile int* flag, const volatile int* release) {
  while (*flag == 0 && *release == 0) __nanosleep(1000000);
}

void signalBothWays() {
  int *managed = nullptr, *device = nullptr, *release = nullptr;
  const int one = 1;
  EXPECT_CUDA(cudaMallocManaged(&managed, sizeof one));
  EXPECT_CUDA(cudaMalloc(&device, sizeof one));
  EXPECT_CUDA(cudaHostAlloc(&release, sizeof one, cudaHostAllocMapped));
  *release = 0;
  const Stream side(cudaStreamNonBlocking);
  for (const int* flag : {managed, device}) waitForHost<<<1, 1>>>(flag, release);
  std::thread store([&] { *managed = 1; });
  std::thread copy([&] { EXPECT_CUDA(cudaMemcpyAsync(device, &one, sizeof one, cudaMemcpyDefault, side)); });

  // Both are stuck until they have been told why. A death test's standard error is a file.
  for (std::string told; std::count(told.begin(), told.end(), '\n') < 2; usleep(10000)) {
    std::getline(std::ifstream("/proc/self/fd/2"), told, '\0');
  }
  *release = 1;
  store.join();
  copy.join();
  EXPECT_EQ(*managed, 1);
  EXPECT_EQ(download(device, 1), Values{1});
}

TEST(Signalling, ByAStoreOrACopyIsToldWhyItIsStuckAndMappedMemoryWorks) {
  EXPECT_IN_NEW_PROCESS(signalBothWays(),
                        "^(adsm: [^\n]*waiting for a running kernel[^\n]*cudaHostAllocMapped[^\n]*\n){2}$");
}

}  // namespace
