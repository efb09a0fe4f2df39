#include <thread>

#include "tests/conformance/support.hpp"

namespace adsm::test {
namespace {

// A word that one stream writes behind a gate, and another reads. Everything that may block is done up front.
class Ordering : public testing::Test {
 protected:
  void produce(CUstream stream) { ok(cu().MemsetD8Async(word_, 1, 4, stream)); }
  void consume(CUstream stream) { ok(cu().MemcpyDtoHAsync(seen_, word_, 4, stream)); }

  void expectHeldUntilOpened(CUstream consumer, Gate& gate) {
    for (int poll = 0; poll < 20; ++poll) EXPECT_EQ(cu().StreamQuery(consumer), CUDA_ERROR_NOT_READY);
    gate.open();
    ok(cu().StreamSynchronize(consumer));
    EXPECT_EQ(*seen_, 0x01010101U);
  }

  void expectOrdered(CUstream producer, CUstream consumer) {
    Gate gate(producer);
    produce(producer);
    consume(consumer);
    expectHeldUntilOpened(consumer, gate);
  }

  CUdeviceptr word_ = upload({0});
  unsigned* seen_ = allocatePinned(1);
  CUstream first_ = newStream(), second_ = newStream(), blocking_ = newStream(CU_STREAM_DEFAULT);
  CUevent event_ = newEvent();
};

TEST_F(Ordering, HoldsWithinAStream) {
  expectOrdered(first_, first_);
}

TEST_F(Ordering, MakesTheLegacyStreamWaitForBlockingOnes) {
  expectOrdered(blocking_, nullptr);
}

TEST_F(Ordering, MakesBlockingStreamsWaitForTheLegacyOne) {
  expectOrdered(CU_STREAM_LEGACY, blocking_);
}

TEST_F(Ordering, MakesThePerThreadStreamWaitForTheLegacyOne) {
  expectOrdered(nullptr, CU_STREAM_PER_THREAD);
}

TEST_F(Ordering, FollowsTheRecordThatAWaitSaw) {
  Gate gate(first_);
  produce(first_);
  ok(cu().EventRecord(event_, first_));
  ok(cu().StreamWaitEvent(second_, event_, 0));
  ok(cu().EventRecord(event_, blocking_));
  ok(cu().EventDestroy(event_));
  consume(second_);
  expectHeldUntilOpened(second_, gate);
}

TEST_F(Ordering, FollowsEventsAcrossContexts) {
  if (deviceCount() < 2) GTEST_SKIP() << "needs two GPUs";
  const OnDevice peer(1);
  CUstream consumer = newStream();
  const CUdeviceptr there = allocate(4);
  EXPECT_EQ(cu().EventRecord(event_, consumer), CUDA_ERROR_INVALID_HANDLE);
  ok(cu().CtxSetCurrent(contextOf(0)));
  Gate gate(first_);
  produce(first_);
  ok(cu().MemcpyPeerAsync(there, contextOf(1), word_, contextOf(0), 4, first_));
  ok(cu().EventRecord(event_, first_));
  ok(cu().CtxSetCurrent(contextOf(1)));
  ok(cu().StreamWaitEvent(consumer, event_, 0));
  ok(cu().MemcpyDtoHAsync(seen_, there, 4, consumer));
  expectHeldUntilOpened(consumer, gate);
}

TEST_F(Ordering, OutlastsADestroyedStream) {
  Gate gate(blocking_);
  produce(blocking_);
  ok(cu().StreamDestroy(blocking_));
  consume(nullptr);
  expectHeldUntilOpened(nullptr, gate);
}

TEST_F(Ordering, IsSeenByPolling) {
  produce(first_);
  consume(first_);
  ok(cu().EventRecord(event_, first_));
  CUresult result = CUDA_ERROR_NOT_READY;
  while (result == CUDA_ERROR_NOT_READY) result = cu().EventQuery(event_);
  EXPECT_EQ(result, CUDA_SUCCESS);
  EXPECT_EQ(*seen_, 0x01010101U);
}

TEST_F(Ordering, EndsForAllStreamsAtAContextsSynchronisation) {
  produce(first_);
  consume(first_);
  ok(cu().CtxSynchronize());
  EXPECT_EQ(*seen_, 0x01010101U);
  EXPECT_EQ(cu().StreamQuery(first_), CUDA_SUCCESS);
}

TEST(Events, ThatWereNeverRecordedAreComplete) {
  CUevent event = newEvent();
  CUstream stream = newStream();
  EXPECT_EQ(cu().EventQuery(event), CUDA_SUCCESS);
  EXPECT_EQ(cu().EventSynchronize(event), CUDA_SUCCESS);
  EXPECT_EQ(cu().StreamWaitEvent(stream, event, 0), CUDA_SUCCESS);
  EXPECT_EQ(cu().StreamSynchronize(stream), CUDA_SUCCESS);
}

TEST(Events, TellTimeOnlyOnceBothAreComplete) {
  CUevent start = newEvent(CU_EVENT_DEFAULT), end = newEvent(CU_EVENT_BLOCKING_SYNC), untimed = newEvent();
  float milliseconds = -1;
  EXPECT_EQ(cu().EventElapsedTime(&milliseconds, start, end), CUDA_ERROR_INVALID_HANDLE);
  ok(cu().EventRecord(untimed, nullptr));
  ok(cu().EventRecord(start, nullptr));
  Gate gate(nullptr);
  ok(cu().EventRecord(end, nullptr));
  EXPECT_EQ(cu().EventElapsedTime(&milliseconds, start, end), CUDA_ERROR_NOT_READY);
  gate.open();
  ok(cu().EventSynchronize(end));
  ok(cu().EventElapsedTime(&milliseconds, start, end));
  EXPECT_GT(milliseconds, 0);
  EXPECT_EQ(cu().EventElapsedTime(&milliseconds, untimed, end), CUDA_ERROR_INVALID_HANDLE);
}

// Each thread passes its words between two streams and the legacy one, through one event that it records
// again.
TEST(Streams, ServeManyThreads) {
  constexpr unsigned rounds = 50;
  const auto relay = [] {
    const OnDevice current(0);
    const CUdeviceptr words = upload(sequence(32));
    CUstream streams[] = {newStream(), newStream(CU_STREAM_DEFAULT), nullptr};
    CUevent event = newEvent();
    for (unsigned round = 0; round < rounds; ++round) {
      CUstream stream = streams[round % 3];
      ok(cu().StreamWaitEvent(stream, event, 0));
      ok(launch(kernel("add"), {1, 32, stream}, words, words, 1));
      ok(cu().EventRecord(event, stream));
    }
    ok(cu().EventSynchronize(event));
    EXPECT_EQ(download(words, 32), sequence(32, rounds));
  };
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) thread = std::jthread(relay);
}

}  // namespace
}  // namespace adsm::test
