#include <atomic>
#include <future>
#include <thread>

#include "tests/opencl/support.hpp"

namespace {

constexpr size_t count = 4096;

class Events : public OpenCl {
 protected:
  void SetUp() override {
    OpenCl::SetUp();
    kernel = makeKernel(doubleAndAdd);
    buffer = makeBuffer(Ints(count));
  }

  // The terms become the bits of the result, in the order in which the commands ran.
  cl_event append(cl_command_queue to, int term, const std::vector<cl_event>& after = {}) {
    cl_event* event = newEvent();
    EXPECT_OK(clEnqueueNDRangeKernel(to, with(kernel, buffer, term), 1, nullptr, &count, nullptr,
                                     after.size(), after.empty() ? nullptr : after.data(), event));
    EXPECT_OK(clFlush(to));
    return *event;
  }

  cl_kernel kernel = nullptr;
  cl_mem buffer = nullptr;
};

TEST_F(Events, AUserEventHoldsBackWhatFollowsItInEveryQueue) {
  cl_command_queue other = makeQueue(), free = makeQueue();
  cl_event gate = makeGate(), first = append(queue, 1, {gate}), second = append(other, 0, {first});
  cl_event third = append(other, 1), last = append(queue, 1, {third, gate});
  EXPECT_EQ(read(buffer, free), Ints(count, 0));
  EXPECT_GT(statusOf(second), CL_RUNNING);
  ASSERT_OK(clSetUserEventStatus(gate, CL_COMPLETE));
  EXPECT_EQ(clSetUserEventStatus(gate, CL_COMPLETE), CL_INVALID_OPERATION);
  ASSERT_OK(clWaitForEvents(1, &last));
  EXPECT_EQ(statusOf(second), CL_COMPLETE);
  EXPECT_EQ(read(buffer, free), Ints(count, 0b1011));
}

TEST_F(Events, AWriteReadsItsSourceOnlyWhenItRuns) {
  cl_event gate = makeGate();
  Ints source(count, 1), target(count);
  ASSERT_OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 4 * count, source.data(), 1, &gate, nullptr));
  append(queue, 1);
  std::thread opener([&] {
    std::fill(source.begin(), source.end(), 5);
    clSetUserEventStatus(gate, CL_COMPLETE);
  });
  EXPECT_EQ(read(buffer), Ints(count, 11));
  opener.join();
}

TEST_F(Events, AFailedUserEventCancelsWhatWaitsForIt) {
  ONLY_ON_ADSM();
  cl_event gate = makeGate(), first = append(queue, 1, {gate}), second = append(makeQueue(), 1, {first});
  cl_int told = 0;
  ASSERT_OK(clSetEventCallback(
      second, CL_COMPLETE, [](cl_event, cl_int status, void* user) { *static_cast<cl_int*>(user) = status; },
      &told));
  ASSERT_OK(clSetUserEventStatus(gate, -99));
  EXPECT_EQ(clWaitForEvents(1, &second), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  EXPECT_EQ(statusOf(gate), -99);
  EXPECT_LT(statusOf(first), 0);
  EXPECT_LT(told, 0);
  int value = 0;
  EXPECT_EQ(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &value, 1, &gate, nullptr),
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  EXPECT_EQ(read(buffer), Ints(count, 0));
}

TEST_F(Events, OutOfOrderCommandsOvertakeUpToABarrier) {
  cl_command_queue loose = makeQueue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_event gate = makeGate();
  append(loose, 0, {gate});
  cl_event early = append(loose, 1), *marker = newEvent();
  ASSERT_OK(clWaitForEvents(1, &early));
  ASSERT_OK(clEnqueueMarkerWithWaitList(loose, 0, nullptr, marker));
  ASSERT_OK(clEnqueueBarrierWithWaitList(loose, 0, nullptr, nullptr));
  append(loose, 1);
  EXPECT_NE(statusOf(*marker), CL_COMPLETE);
  EXPECT_EQ(read(buffer), Ints(count, 1));
  ASSERT_OK(clSetUserEventStatus(gate, CL_COMPLETE));
  ASSERT_OK(clFinish(loose));
  EXPECT_EQ(read(buffer), Ints(count, 0b101));
}

TEST_F(Events, CallbacksComeUnaskedAndMayOpenAGate) {
  static std::atomic<int> stages;
  stages = 0;
  cl_event start = makeGate(), middle = makeGate(), first = append(queue, 1, {start}),
           second = append(queue, 0, {middle});
  std::promise<void> ended;
  clSetEventCallback(
      second, CL_COMPLETE,
      [](cl_event, cl_int, void* user) { static_cast<std::promise<void>*>(user)->set_value(); }, &ended);
  for (const cl_int stage : {CL_SUBMITTED, CL_RUNNING})
    clSetEventCallback(first, stage, [](cl_event, cl_int status, void*) { stages += 1 << status; }, nullptr);
  clSetEventCallback(
      first, CL_COMPLETE,
      [](cl_event, cl_int, void* gate) { clSetUserEventStatus(static_cast<cl_event>(gate), CL_COMPLETE); },
      middle);
  ASSERT_OK(clSetUserEventStatus(start, CL_COMPLETE));
  ASSERT_EQ(ended.get_future().wait_for(std::chrono::minutes(1)), std::future_status::ready);
  EXPECT_EQ(stages, (1 << CL_SUBMITTED) + (1 << CL_RUNNING));
  EXPECT_EQ(read(buffer), Ints(count, 0b10));
  clSetEventCallback(first, CL_COMPLETE, [](cl_event, cl_int, void*) { stages = 0; }, nullptr);
  EXPECT_EQ(stages, 0) << "one that comes late is called at once";
}

TEST_F(Events, TimesAscendThroughAQueue) {
  cl_command_queue timed = makeQueue(CL_QUEUE_PROFILING_ENABLE);
  cl_event gate = makeGate(), untimed = append(queue, 0);
  std::vector<cl_event> events{append(timed, 0, {untimed}), append(timed, 0), append(timed, 0, {gate})};
  cl_ulong time = 0, previousEnd = 0;
  EXPECT_EQ(clGetEventProfilingInfo(events[2], CL_PROFILING_COMMAND_END, 8, &time, nullptr),
            CL_PROFILING_INFO_NOT_AVAILABLE);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  clSetUserEventStatus(gate, CL_COMPLETE);
  ASSERT_OK(clFinish(timed));
  EXPECT_EQ(clGetEventProfilingInfo(untimed, CL_PROFILING_COMMAND_END, 8, &time, nullptr),
            CL_PROFILING_INFO_NOT_AVAILABLE);
  std::array<cl_ulong, 4> times{};
  for (cl_event event : events) {
    for (size_t index = 0; index < times.size(); ++index)
      times[index] = ask<cl_ulong>(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_QUEUED + index);
    EXPECT_TRUE(std::is_sorted(times.begin(), times.end()));
    EXPECT_LT(times[2], times[3]);
    EXPECT_LE(std::exchange(previousEnd, times[3]), times[2]);
  }
  EXPECT_GE(times[2] - times[0], 19'000'000);
}

TEST_F(Events, WorkOutlivesTheHandlesOfAllThatItUses) {
  cl_command_queue brief = clCreateCommandQueue(context, device, 0, nullptr);
  cl_kernel own = with(clCloneKernel(kernel, nullptr), buffer, 3);
  cl_event gate = makeGate(), first = nullptr, *last = newEvent();
  ASSERT_OK(clEnqueueNDRangeKernel(brief, own, 1, nullptr, &count, nullptr, 1, &gate, &first));
  ASSERT_OK(clEnqueueMarkerWithWaitList(queue, 1, &first, last));
  EXPECT_EQ(ask<cl_command_type>(clGetEventInfo, first, CL_EVENT_COMMAND_TYPE), CL_COMMAND_NDRANGE_KERNEL);
  ASSERT_OK(clReleaseEvent(first));
  ASSERT_OK(clReleaseKernel(own));
  ASSERT_OK(clReleaseCommandQueue(brief));
  clSetUserEventStatus(gate, CL_COMPLETE);
  ASSERT_OK(clWaitForEvents(1, last));
  EXPECT_EQ(read(buffer), Ints(count, 3));
}

TEST_F(Events, ABurstOfLaunchesKeepsItsOrderAndItsArguments) {
  cl_kernel mix = makeKernel("kernel void k(global uint* v, uint term) { v[0] = 3 * v[0] + term; }");
  cl_command_queue other = makeQueue();
  const size_t one = 1;
  unsigned expected = 0;
  for (const unsigned length : {2, 5, 3000, 40}) {
    cl_event* last = newEvent();
    for (unsigned term = 1; term <= length; ++term) {
      clSetKernelArg(mix, 0, sizeof(cl_mem), &buffer);
      clSetKernelArg(mix, 1, sizeof term, &term);
      clEnqueueNDRangeKernel(queue, mix, 1, nullptr, &one, &one, 0, nullptr, term == length ? last : nullptr);
      expected = 3 * expected + term;
    }
    ASSERT_OK(clFlush(queue));
    unsigned value = 0;
    ASSERT_OK(
        clEnqueueReadBuffer(length == 40 ? queue : other, buffer, CL_TRUE, 0, 4, &value, 1, last, nullptr));
    EXPECT_EQ(value, expected);
  }
}

TEST_F(Events, ThreadsShareAQueueAndAProgram) {
  constexpr int rounds = 60;
  cl_program program = build("kernel void k(global int* v) { ++v[get_global_id(0)]; }");
  const auto work = [&](cl_command_queue own, cl_mem mine) {
    cl_kernel increment = clCreateKernel(program, "k", nullptr);
    for (int round = 1; round <= rounds; ++round) {
      cl_event done = nullptr;
      int value = 0;
      EXPECT_OK(clEnqueueNDRangeKernel(queue, with(increment, buffer), 1, nullptr, &count, nullptr, 0,
                                       nullptr, nullptr));
      EXPECT_OK(clEnqueueNDRangeKernel(queue, with(increment, mine), 1, nullptr, &count, nullptr, 0, nullptr,
                                       &done));
      EXPECT_OK(clEnqueueReadBuffer(round % 3 == 0 ? queue : own, mine, round % 2, 4 * (count - 1), 4, &value,
                                    1, &done, nullptr));
      EXPECT_OK(clFinish(round % 3 == 0 ? queue : own));
      EXPECT_EQ(value, round);
      clReleaseEvent(done);
    }
    clReleaseKernel(increment);
  };
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) thread = std::thread(work, makeQueue(), makeBuffer(Ints(count)));
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(read(buffer), Ints(count, threads.size() * rounds));
}

}  // namespace
