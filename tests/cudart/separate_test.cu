// Built with -rdc=true and --default-stream per-thread.
#include <thread>

#include "tests/cudart/support.cuh"

extern __device__ int separateAddend;
__device__ int separateStep(int value);

namespace {

__global__ void stepAcrossFiles(int* values) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  values[index] = separateStep(values[index]) + separateAddend;
}

TEST(SeparateCompilation, FilesShareFunctionsAndVariables) {
  const Ramp values;
  stepAcrossFiles<<<blocks, threads>>>(values);
  EXPECT_EQ(download(values), ramp(2, 22));
  const int addend = -22;
  EXPECT_CUDA(cudaMemcpyToSymbol(separateAddend, &addend, sizeof addend));
  stepAcrossFiles<<<blocks, threads>>>(values);
  EXPECT_EQ(download(values), ramp(4));
}

// The legacy stream cannot be captured, and one shared by threads would record the other thread's launch.
TEST(PerThreadDefaultStream, EachThreadHasItsOwn) {
  const Ramp captured, direct;
  cudaGraph_t graph = nullptr;
  ASSERT_CUDA(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeThreadLocal));
  multiplyAdd<<<blocks, threads>>>(captured, 2, 0);
  std::thread([&] {
    multiplyAdd<<<blocks, threads>>>(direct, 3, 0);
    EXPECT_EQ(download(direct), ramp(3));
  }).join();
  ASSERT_CUDA(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  EXPECT_EQ(download(captured), ramp());
  cudaGraphExec_t executable = nullptr;
  ASSERT_CUDA(cudaGraphInstantiate(&executable, graph));
  EXPECT_CUDA(cudaGraphLaunch(executable, nullptr));
  EXPECT_EQ(download(captured), ramp(2));
  EXPECT_EQ(download(direct), ramp(3));
  EXPECT_CUDA(cudaGraphExecDestroy(executable));
  EXPECT_CUDA(cudaGraphDestroy(graph));
}

}  // namespace
