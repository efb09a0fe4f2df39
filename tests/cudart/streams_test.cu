// Streams, events, callbacks and graphs.
#include <atomic>
#include <thread>

#include "tests/cudart/support.cuh"

namespace {

void addOneOnHost(void* values) {
  for (int index = 0; index < count; ++index) ++static_cast<int*>(values)[index];
}

// A graph of what `issue` puts in `stream`.
template <typename Issue>
cudaGraph_t capture(cudaStream_t stream, const Issue& issue) {
  cudaGraph_t graph = nullptr;
  EXPECT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  issue();
  EXPECT_CUDA(cudaStreamEndCapture(stream, &graph));
  return graph;
}

// Destroys the graph, which its instance must not need.
cudaGraphExec_t instantiate(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  EXPECT_CUDA(cudaGraphInstantiate(&executable, graph));
  EXPECT_CUDA(cudaGraphDestroy(graph));
  return executable;
}

TEST(Streams, AnEventOrdersTwoStreamsAndTimesThem) {
  const Ramp values;
  const Stream first(cudaStreamNonBlocking), second(cudaStreamNonBlocking);
  const Event start, middle(cudaEventDisableTiming), end;
  EXPECT_CUDA(cudaEventRecord(start, first));
  multiplyAdd<<<blocks, threads, 0, first>>>(values, 2, 1);
  EXPECT_CUDA(cudaEventRecord(middle, first));
  EXPECT_CUDA(cudaStreamWaitEvent(second, middle));
  multiplyAdd<<<blocks, threads, 0, second>>>(values, 3, 0);
  EXPECT_CUDA(cudaEventRecord(end, second));
  EXPECT_CUDA(cudaEventSynchronize(end));
  EXPECT_EQ(download(values), ramp(6, 3));
  float milliseconds = -1;
  EXPECT_CUDA(cudaEventElapsedTime(&milliseconds, start, end));
  EXPECT_GE(milliseconds, 0);
  EXPECT_CUDA_ERROR(cudaEventElapsedTime(&milliseconds, start, middle), cudaErrorInvalidResourceHandle);
}

TEST(Streams, NotReadyIsNotALastError) {
  const Stream stream;
  const Event event;
  std::atomic<bool> open = false;
  const auto waitUntilOpen = [](void* gate) {
    while (!*static_cast<std::atomic<bool>*>(gate)) std::this_thread::yield();
  };
  ASSERT_CUDA(cudaLaunchHostFunc(stream, waitUntilOpen, &open));
  EXPECT_CUDA(cudaEventRecord(event, stream));
  EXPECT_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
  EXPECT_EQ(cudaEventQuery(event), cudaErrorNotReady);
  EXPECT_CUDA(cudaGetLastError());
  open = true;
  EXPECT_CUDA(cudaStreamSynchronize(stream));
  EXPECT_CUDA(cudaStreamQuery(stream));
  EXPECT_CUDA(cudaEventQuery(event));
}

TEST(Streams, CallbacksRunInOrderAndMayTouchManagedMemory) {
  const Ramp values(cudaMemoryTypeManaged);
  const Stream stream;
  multiplyAdd<<<blocks, threads, 0, stream>>>(values, 2, 0);
  EXPECT_CUDA(cudaLaunchHostFunc(stream, addOneOnHost, values));
  multiplyAdd<<<blocks, threads, 0, stream>>>(values, 3, 0);
  const auto callback = [](cudaStream_t, cudaError_t status, void* user) {
    EXPECT_CUDA(status);
    EXPECT_CUDA_ERROR(cudaDeviceSynchronize(), cudaErrorNotPermitted);
    addOneOnHost(user);
  };
  EXPECT_CUDA(cudaStreamAddCallback(stream, callback, values, 0));
  EXPECT_EQ(download(values), ramp(6, 4));
}

TEST(Streams, AStreamKeepsItsFlagsAndAttributes) {
  const Stream stream(cudaStreamNonBlocking);
  unsigned flags = 0;
  EXPECT_CUDA(cudaStreamGetFlags(stream, &flags));
  EXPECT_EQ(flags, cudaStreamNonBlocking);
  cudaStreamAttrValue given{}, read{};
  given.syncPolicy = cudaSyncPolicyYield;
  EXPECT_CUDA(cudaStreamSetAttribute(stream, cudaStreamAttributeSynchronizationPolicy, &given));
  EXPECT_CUDA(cudaStreamGetAttribute(stream, cudaStreamAttributeSynchronizationPolicy, &read));
  EXPECT_EQ(read.syncPolicy, cudaSyncPolicyYield);
  EXPECT_CUDA_ERROR(cudaStreamDestroy(cudaStreamLegacy), cudaErrorInvalidResourceHandle);
}

TEST(Graphs, CapturedWorkRunsOnlyWhenLaunchedWithTheArgumentsItHadThen) {
  const Ramp values(cudaMemoryTypeManaged);
  const Stream stream;
  cudaGraphExec_t executable = instantiate(capture(stream, [&] {
    for (const int factor : {2, 3}) multiplyAdd<<<blocks, threads, 0, stream>>>(values, factor, 0);
    EXPECT_CUDA(cudaLaunchHostFunc(stream, addOneOnHost, values));
  }));
  EXPECT_EQ(download(values), ramp());
  EXPECT_CUDA(cudaGraphLaunch(executable, stream));
  EXPECT_CUDA(cudaGraphLaunch(executable, nullptr));
  EXPECT_EQ(download(values), ramp(36, 7));
  EXPECT_CUDA(cudaGraphExecDestroy(executable));
}

TEST(Graphs, EventsForkAndJoinACapture) {
  const Ramp left, right;
  const Stream origin, side;
  const Event fork, join;
  cudaGraph_t graph = capture(origin, [&] {
    multiplyAdd<<<blocks, threads, 0, origin>>>(left, 2, 0);
    EXPECT_CUDA(cudaEventRecord(fork, origin));
    EXPECT_CUDA(cudaStreamWaitEvent(side, fork));
    EXPECT_CUDA(cudaMemcpyAsync(right, left, bytes / 2, cudaMemcpyDefault, side));
    EXPECT_CUDA(cudaMemsetAsync(right + count / 2, 0, bytes / 2, origin));
    EXPECT_CUDA(cudaEventRecord(join, side));
    EXPECT_CUDA(cudaStreamWaitEvent(origin, join));
    multiplyAdd<<<blocks, threads, 0, origin>>>(right, 1, 5);
  });
  std::size_t nodes = 0, edges = 0;
  EXPECT_CUDA(cudaGraphGetNodes(graph, nullptr, &nodes));
  EXPECT_CUDA(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
  EXPECT_EQ(nodes, 4);
  EXPECT_EQ(edges, 4);
  cudaGraphExec_t executable = instantiate(graph);
  EXPECT_CUDA(cudaGraphLaunch(executable, side));
  Values expected = ramp(2, 5, count / 2);
  expected.resize(count, 5);
  EXPECT_EQ(download(right), expected);
  EXPECT_CUDA(cudaGraphExecDestroy(executable));
}

TEST(Graphs, ABrokenCaptureGivesNoGraph) {
  const Ramp values;
  const Stream origin, side;
  const Event fork;
  cudaGraph_t graph = nullptr;
  EXPECT_CUDA_ERROR(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal),
                    cudaErrorStreamCaptureUnsupported);

  ASSERT_CUDA(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  EXPECT_CUDA_ERROR(cudaStreamSynchronize(origin), cudaErrorStreamCaptureUnsupported);
  EXPECT_CUDA_ERROR(cudaStreamEndCapture(origin, &graph), cudaErrorStreamCaptureInvalidated);

  ASSERT_CUDA(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  EXPECT_CUDA_ERROR(cudaMemset(values, 0, bytes), cudaErrorStreamCaptureImplicit);
  EXPECT_CUDA_ERROR(cudaStreamEndCapture(origin, &graph), cudaErrorStreamCaptureInvalidated);

  ASSERT_CUDA(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  EXPECT_CUDA(cudaEventRecord(fork, origin));
  EXPECT_CUDA(cudaStreamWaitEvent(side, fork));
  multiplyAdd<<<blocks, threads, 0, side>>>(values, 2, 0);
  EXPECT_CUDA_ERROR(cudaStreamEndCapture(origin, &graph), cudaErrorStreamCaptureUnjoined);
  EXPECT_EQ(graph, nullptr);
  EXPECT_EQ(download(values), ramp());
}

TEST(Graphs, AnUpdateChangesArgumentsButNotShape) {
  const Ramp values;
  const Stream stream;
  const auto graphOf = [&](const Values& addends) {
    return capture(stream, [&] {
      for (const int addend : addends) multiplyAdd<<<blocks, threads, 0, stream>>>(values, 1, addend);
    });
  };
  cudaGraphExec_t executable = instantiate(graphOf({1}));
  cudaGraph_t alike = graphOf({10}), longer = graphOf({100, 100});
  cudaGraphExecUpdateResultInfo result{};
  EXPECT_CUDA(cudaGraphExecUpdate(executable, alike, &result));
  EXPECT_CUDA_ERROR(cudaGraphExecUpdate(executable, longer, &result), cudaErrorGraphExecUpdateFailure);
  EXPECT_EQ(result.result, cudaGraphExecUpdateErrorTopologyChanged);
  EXPECT_CUDA(cudaGraphLaunch(executable, stream));
  EXPECT_EQ(download(values), ramp(1, 10));
  EXPECT_CUDA(cudaGraphDestroy(alike));
  EXPECT_CUDA(cudaGraphDestroy(longer));
  EXPECT_CUDA(cudaGraphExecDestroy(executable));
}

TEST(Graphs, ExplicitNodesRunInTheOrderOfTheirEdges) {
  const Ramp device;
  Values host(count);
  int *values = device, factor = 2, addend = 1;
  void* arguments[] = {&values, &factor, &addend};
  const cudaKernelNodeParams launch{reinterpret_cast<void*>(multiplyAdd), blocks, threads, 0, arguments};
  const cudaMemsetParams fill{values, 0, 1000, sizeof(int), count, 1};
  const cudaHostNodeParams increment{addOneOnHost, host.data()};

  cudaGraph_t graph = nullptr;
  cudaGraphNode_t kernelNode{}, fillNode{}, copyNode{}, hostNode{};
  ASSERT_CUDA(cudaGraphCreate(&graph, 0));
  EXPECT_CUDA(cudaGraphAddKernelNode(&kernelNode, graph, nullptr, 0, &launch));
  EXPECT_CUDA(cudaGraphAddMemcpyNode1D(&copyNode, graph, &kernelNode, 1, host.data(), values, bytes,
                                       cudaMemcpyDefault));
  EXPECT_CUDA(cudaGraphAddHostNode(&hostNode, graph, &copyNode, 1, &increment));
  EXPECT_CUDA(cudaGraphAddMemsetNode(&fillNode, graph, nullptr, 0, &fill));
  EXPECT_CUDA(cudaGraphAddDependencies(graph, &fillNode, &kernelNode, nullptr, 1));
  cudaGraphExec_t executable = nullptr, cyclic = nullptr;
  ASSERT_CUDA(cudaGraphInstantiate(&executable, graph));
  for (factor = 2; factor < 4; ++factor) {
    EXPECT_CUDA(cudaGraphExecKernelNodeSetParams(executable, kernelNode, &launch));
    EXPECT_CUDA(cudaGraphLaunch(executable, nullptr));
    EXPECT_CUDA(cudaDeviceSynchronize());
    EXPECT_EQ(host, Values(count, 1000 * factor + 2));
  }
  EXPECT_CUDA(cudaGraphAddDependencies(graph, &hostNode, &fillNode, nullptr, 1));
  EXPECT_CUDA_ERROR(cudaGraphInstantiate(&cyclic, graph), cudaErrorInvalidValue);
  EXPECT_CUDA(cudaGraphExecDestroy(executable));
  EXPECT_CUDA(cudaGraphDestroy(graph));
}

TEST(Graphs, MemoryAllocatedInAGraphServesEveryLaunch) {
  const Ramp values;
  const Stream stream;
  cudaGraphExec_t executable = instantiate(capture(stream, [&] {
    int* scratch = nullptr;
    EXPECT_CUDA(cudaMallocAsync(&scratch, bytes, stream));
    EXPECT_CUDA(cudaMemcpyAsync(scratch, values, bytes, cudaMemcpyDefault, stream));
    multiplyAdd<<<blocks, threads, 0, stream>>>(scratch, 2, 0);
    EXPECT_CUDA(cudaMemcpyAsync(values, scratch, bytes, cudaMemcpyDefault, stream));
    EXPECT_CUDA(cudaFreeAsync(scratch, stream));
  }));
  for (int launch = 0; launch < 3; ++launch) EXPECT_CUDA(cudaGraphLaunch(executable, stream));
  EXPECT_CUDA(cudaGraphExecDestroy(executable));
  EXPECT_EQ(download(values), ramp(8));
}

}  // namespace
